<?php

namespace Rondo;

defined( 'ABSPATH' ) || exit;

/** Where Rondo is, and calls to its API. */
final class Connection {

	private const OPTION    = 'rondo_connection';
	private const TIMEOUT_S = 10;

	/** Rondo's name for this site, or '' before it is connected. */
	public static function site(): string {
		return self::saved()['site'];
	}

	public static function url(): string {
		return defined( 'RONDO_URL' ) ? untrailingslashit( RONDO_URL ) : self::saved()['url'];
	}

	/** On a network, a site's own administrator may not choose what the server calls. */
	public static function may_choose_url(): bool {
		return ! defined( 'RONDO_URL' ) && ( ! is_multisite() || is_super_admin() );
	}

	/** True on a staging copy, which has the token and the entry ids of its original. */
	public static function has_moved(): bool {
		return '' !== self::site() && self::address_hash() !== self::saved()['address'];
	}

	public static function moved_message(): string {
		return __( 'This site\'s address has changed since it was connected to Rondo. It may be a copy, so it sends and accepts nothing.', 'rondo' );
	}

	/** Tries a URL and a token, and returns the connection for save(). A blank token stays as it is. */
	public static function verify( string $url, string $token ): array {
		$url = self::may_choose_url() ? self::checked_url( $url ) : self::url();
		if ( '' === $token ) {
			if ( '' === self::site() || self::url() !== $url || self::has_moved() ) {
				throw new Failure( __( 'Enter the site\'s token. It is needed again whenever Rondo\'s URL or this site\'s address changes.', 'rondo' ) );
			}
			$token = self::saved()['token'];
		}
		if ( ! preg_match( '/^[!-~]+\z/', $token ) ) {
			throw new Failure( __( 'A token is one word, as `rondo token create` prints it.', 'rondo' ) );
		}
		$me = self::request( $url, $token, 'GET', 'me' );
		if ( empty( $me['site'] ) || ! empty( $me['read_only'] ) ) {
			throw new Failure( __( 'The token must be for this site alone, and not read-only: `rondo token create --site NAME`.', 'rondo' ) );
		}
		return array(
			'url'     => $url,
			'token'   => $token,
			'site'    => $me['site'],
			'address' => self::address_hash(),
		);
	}

	/** Whether children can come back to this site, which is for Rondo's operator to arrange. */
	public static function destination_advice( array $connection ): string {
		try {
			$site = self::request( $connection['url'], $connection['token'], 'GET', 'sites/' . rawurlencode( $connection['site'] ) );
		} catch ( Failure $failure ) {
			if ( ! $failure->is_refusal() ) {
				throw $failure;
			}
		}
		if ( 'gravity_forms' !== ( $site['kind'] ?? '' ) ) {
			return __( 'But children will not come here until Rondo\'s operator runs `rondo site set --gravity-forms`.', 'rondo' );
		}
		/* translators: %s: as in "Gravity Forms https://example.com". */
		return sprintf( __( 'Children go to %s', 'rondo' ), $site['destination'] );
	}

	public static function save( array $connection ): void {
		update_option( self::OPTION, $connection );
	}

	public static function forget(): void {
		delete_option( self::OPTION );
	}

	/**
	 * Calls a route under /v1/, in which {site} stands for this site. $data is the query of a GET,
	 * and otherwise the body.
	 */
	public static function call( string $method, string $path, ?array $data = null, array $headers = array() ): array {
		if ( '' === self::site() ) {
			throw new Failure( __( 'This site is not connected to Rondo yet. See Forms, Settings, Rondo.', 'rondo' ) );
		}
		if ( self::has_moved() ) {
			throw new Failure( self::moved_message() );
		}
		$path = str_replace( '{site}', rawurlencode( self::site() ), $path );
		return self::request( self::url(), self::saved()['token'], $method, $path, $data, $headers );
	}

	/** Yields each item of a paged list: 'series' or 'feeds'. */
	public static function each( string $list, array $query = array() ): \Generator {
		do {
			$page = self::call( 'GET', $list, $query + array( 'limit' => 500 ) );
			foreach ( $page[ $list ] as $item ) {
				yield $item;
			}
			$query['cursor'] = $page['cursor'];
		} while ( '' !== $page['cursor'] );
	}

	private static function request( string $url, string $token, string $method, string $path, ?array $data = null, array $headers = array() ): array {
		$is_get   = 'GET' === $method;
		$response = wp_remote_request(
			"$url/v1/$path" . ( $is_get && $data ? '?' . http_build_query( $data, '', '&', PHP_QUERY_RFC3986 ) : '' ),
			array(
				'method'      => $method,
				'timeout'     => self::TIMEOUT_S,
				'redirection' => 0,
				'body'        => $is_get || ! $data ? null : wp_json_encode( $data ),
				'headers'     => $headers + array(
					'Authorization' => "Bearer $token",
					'Content-Type'  => 'application/json',
				),
			)
		);
		if ( is_wp_error( $response ) ) {
			/* translators: %s: the network's error. */
			throw new Failure( sprintf( __( 'Rondo cannot be reached: %s', 'rondo' ), $response->get_error_message() ) );
		}
		$status = (int) wp_remote_retrieve_response_code( $response );
		$answer = json_decode( wp_remote_retrieve_body( $response ), true );
		if ( is_array( $answer ) && $status < 300 ) {
			return $answer;
		}
		// A proxy's 404 while Rondo is away is no refusal, so only Rondo's own errors keep their status.
		if ( isset( $answer['detail'], $answer['status'] ) ) {
			/* translators: %s: Rondo's own words. */
			throw new Failure( sprintf( __( 'Rondo says: %s', 'rondo' ), $answer['detail'] ), $status );
		}
		/* translators: %d: an HTTP status. */
		throw new Failure( sprintf( __( 'Something other than Rondo answered, with HTTP %d. Check the URL.', 'rondo' ), $status ) );
	}

	private static function checked_url( string $url ): string {
		$url      = untrailingslashit( trim( $url ) );
		$secure   = preg_match( '~^https://[^/?#@\s]+(/[^?#\s]*)?\z~i', $url );
		$loopback = preg_match( '~^http://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/[^?#\s]*)?\z~i', $url );
		if ( ! $secure && ! $loopback ) {
			throw new Failure( __( 'Rondo\'s URL must be like https://rondo.example. Plain http:// would expose the token and the entries, and is only for this machine.', 'rondo' ) );
		}
		return $url;
	}

	private static function saved(): array {
		return (array) get_option( self::OPTION, array() ) + array_fill_keys( array( 'url', 'token', 'site', 'address' ), '' );
	}

	/** A hash, because tools that copy a site replace its address all through the database. */
	private static function address_hash(): string {
		return hash( 'sha256', strtolower( untrailingslashit( preg_replace( '~^https?://~i', '', get_option( 'home' ) ) ) ) );
	}
}
