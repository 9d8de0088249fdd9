<?php

namespace Rondo;

defined( 'ABSPATH' ) || exit;

/**
 * Something that could not be done, with a message for people. The code is the HTTP status with
 * which Rondo itself answered, or 0.
 */
final class Failure extends \RuntimeException {

	/** Whether asking again would get the same answer. */
	public function is_refusal(): bool {
		return in_array( $this->getCode(), array( 400, 404, 409, 413, 422 ), true );
	}
}
