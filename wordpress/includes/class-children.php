<?php

namespace Rondo;

defined( 'ABSPATH' ) || exit;

/**
 * Rondo's requests to the site. Rondo calls Gravity Forms' own REST routes whether or not the
 * plugin is there, and adds parameters named rondo_*. Requests that have them are taken over here,
 * after Gravity Forms has checked the key.
 */
final class Children {

	public const AGENT_PREFIX = 'Rondo occurrence/';

	public static function init(): void {
		add_filter( 'rest_dispatch_request', array( self::class, 'take_over' ), 10, 2 );
		add_action( 'rest_api_init', array( self::class, 'add_route' ) );
	}

	/** Under gf/v2, so that Gravity Forms' keys work. A GET says that the plugin is here. */
	public static function add_route(): void {
		$route = array(
			'methods'             => 'GET, POST',
			'permission_callback' => fn(): bool => self::is_rondo(),
			'callback'            => static function ( \WP_REST_Request $request ) {
				if ( Connection::has_moved() ) {
					return self::error( 'rondo_moved', Connection::moved_message(), 503 );
				}
				if ( 'POST' === $request->get_method() ) {
					Addon::get_instance()->sync_feeds();
					Outbox::drain();
				}
				return array( 'version' => VERSION );
			},
		);
		register_rest_route( 'gf/v2', '/rondo', $route );
	}

	/** Returns $result, the answer of any earlier filter, for a request that is not Rondo's. */
	public static function take_over( $result, \WP_REST_Request $request ) {
		$id = $request['rondo_occurrence'];
		if ( null !== $result || ! is_string( $id ) || ! preg_match( '~^/gf/v2/forms/(\d+)/(submissions|entries)\z~', $request->get_route(), $route ) ) {
			return $result;
		}
		if ( ! self::is_rondo() ) {
			return self::error( 'rest_forbidden', __( 'The key\'s user lacks gravityforms_edit_forms.', 'rondo' ), rest_authorization_required_code() );
		}
		if ( Connection::has_moved() ) {
			return self::error( 'rondo_moved', Connection::moved_message(), 503 );
		}
		if ( ! preg_match( '/^[\w-]{1,128}\z/', $id ) ) {
			return self::error( 'rest_invalid_param', __( 'rondo_occurrence is no id.', 'rondo' ), 400 );
		}
		// A child whose request timed out is still finished, and found by the next one.
		ignore_user_abort( true );
		try {
			$occurrence = new Occurrence( $id );
			try {
				return 'entries' === $route[2] ? self::look_up( $occurrence, (int) $route[1], $request ) : self::submit( $occurrence, (int) $route[1], $request );
			} finally {
				$occurrence->close();
			}
		} catch ( Failure $failure ) {
			return self::error( 'rondo_error', $failure->getMessage(), 500 );
		}
	}

	/** Children are made in their owners' names, which takes more than the right to submit a form. */
	private static function is_rondo(): bool {
		return \GFCommon::current_user_can_any( 'gravityforms_edit_forms' );
	}

	private static function look_up( Occurrence $occurrence, int $form_id, \WP_REST_Request $request ): array {
		$parent_id = (int) $request['rondo_parent'];
		self::delete_unfinished( $occurrence, $form_id, $parent_id );
		// The child may be from before the plugin was activated.
		foreach ( $occurrence->entry_id ? array() : self::marked_entries( $occurrence, $form_id ) as $entry ) {
			if ( $entry['has_values'] && 'spam' !== $entry['status'] ) {
				$occurrence->reach( 'saved', $parent_id, (int) $entry['id'] );
			}
		}
		if ( ! $occurrence->entry_id ) {
			$occurrence->void_requests_before( (int) $request['rondo_time'] );
		}
		return self::answer( $occurrence );
	}

	/** Returns an answer as Gravity Forms' own route would. */
	private static function submit( Occurrence $occurrence, int $form_id, \WP_REST_Request $request ) {
		if ( $occurrence->entry_id ) {
			return self::answer( $occurrence );
		}
		if ( (int) $request['rondo_time'] < $occurrence->void_before ) {
			throw new Failure( __( 'Rondo has given this request up.', 'rondo' ) );
		}
		Addon::get_instance()->sync_feeds();
		if ( Feeds::is_ending( $form_id, (string) $request['rondo_feed'] ) ) {
			Outbox::drain_after_answer();
			return self::error( 'rondo_feed_off', __( 'The feed is off or deleted on the site.', 'rondo' ), 409 );
		}
		$parent = \GFAPI::get_entry( (int) $request['rondo_parent'] );
		if ( is_wp_error( $parent ) || (int) $parent['form_id'] !== $form_id ) {
			throw new Failure( __( 'The parent is not an entry of this form.', 'rondo' ) );
		}
		$owner = get_userdata( (int) $parent['created_by'] );
		if ( ! $owner && \GFCommon::form_requires_login( \GFAPI::get_form( $form_id ) ) ) {
			return self::error( 'form_restriction_error', __( 'The form requires a login, and the parent belongs to no user.', 'rondo' ), 400 );
		}

		self::delete_unfinished( $occurrence, $form_id, (int) $parent['id'] );
		self::prepare( $occurrence, $parent, $request );
		$occurrence->reach( 'started', (int) $parent['id'] );
		$caller = get_current_user_id();
		wp_set_current_user( $owner ? $owner->ID : 0 );
		// The inputs are in $_POST and $_FILES already, with the slashes that Gravity Forms expects.
		$result = \GFAPI::submit_form( $form_id, array() );
		wp_set_current_user( $caller );

		if ( is_wp_error( $result ) ) {
			return self::error( $result->get_error_code(), $result->get_error_message(), 400 );
		}
		if ( ! $occurrence->entry_id ) {
			return new \WP_REST_Response( wp_array_slice_assoc( $result, array( 'is_valid', 'page_number', 'validation_messages' ) ), $result['is_valid'] ? 200 : 400 );
		}
		$occurrence->reach( 'finished', (int) $parent['id'], $occurrence->entry_id );
		return self::answer( $occurrence );
	}

	/** Sets the hooks for the one child that a request makes. */
	private static function prepare( Occurrence $occurrence, array $parent, \WP_REST_Request $request ): void {
		$_SERVER['HTTP_USER_AGENT'] = self::AGENT_PREFIX . $occurrence->id;

		// Background work runs in a loopback request, whose nonce would be for the wrong user.
		add_filter( 'gform_is_asynchronous_notifications_enabled', '__return_false', PHP_INT_MAX );
		add_filter( 'gform_is_feed_asynchronous', '__return_false', PHP_INT_MAX );
		// The parent has passed these checks, which no replay can.
		add_filter( "gform_entry_is_spam_{$parent['form_id']}", '__return_false', PHP_INT_MAX );
		add_filter( 'gform_field_validation', fn( $result, $value, $form, $field ) => 'captcha' === $field->type ? array( 'is_valid' => true ) + $result : $result, PHP_INT_MAX, 4 );

		$meta       = array();
		$on_created = static function ( array $entry ) use ( $occurrence, $parent, $request, &$meta ): void {
			// A feed may go on to submit other entries.
			if ( $occurrence->entry_id || (int) $entry['form_id'] !== (int) $parent['form_id'] ) {
				return;
			}
			$meta = Entries::mark_child( $entry, (string) $request['rondo_feed'], (string) $request['rondo_progress'], (string) $request['rondo_label'] );
			$occurrence->reach( 'saved', (int) $parent['id'], (int) $entry['id'] );
			Entries::count_child( $parent, (string) $request['rondo_feed'], (string) $request['rondo_label'] );
		};
		$with_meta  = static function ( array $entry ) use ( $occurrence, &$meta ): array {
			return (int) $entry['id'] === $occurrence->entry_id ? $meta + $entry : $entry;
		};
		add_action( 'gform_entry_created', $on_created, PHP_INT_MIN );
		add_filter( 'gform_entry_post_save', $with_meta, PHP_INT_MIN );
	}

	private static function delete_unfinished( Occurrence $occurrence, int $form_id, int $parent_id ): void {
		if ( 'started' !== $occurrence->stage ) {
			return;
		}
		foreach ( self::marked_entries( $occurrence, $form_id ) as $entry ) {
			if ( is_wp_error( \GFAPI::delete_entry( $entry['id'] ) ) ) {
				throw new Failure( __( 'A half-saved child could not be deleted.', 'rondo' ) );
			}
		}
		$occurrence->reach( 'none', $parent_id );
	}

	/** No hook tells of an entry between its row and its values, so it is found by its user agent. */
	private static function marked_entries( Occurrence $occurrence, int $form_id ): array {
		return Database::read(
			'SELECT id, status, EXISTS (SELECT 1 FROM ' . \GFFormsModel::get_entry_meta_table_name() . ' WHERE entry_id = entry.id) AS has_values
			FROM ' . \GFFormsModel::get_entry_table_name() . ' AS entry WHERE form_id = %d AND user_agent = %s',
			$form_id,
			self::AGENT_PREFIX . $occurrence->id
		);
	}

	private static function answer( Occurrence $occurrence ): array {
		return array(
			'rondo_stage' => $occurrence->stage,
			'entry_id'    => (string) $occurrence->entry_id,
		);
	}

	private static function error( string $code, string $message, int $status ): \WP_Error {
		return new \WP_Error( $code, $message, array( 'status' => $status ) );
	}
}
