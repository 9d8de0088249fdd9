<?php

namespace Rondo;

defined( 'ABSPATH' ) || exit;

/** Puts a feed's settings into Rondo's form, and keeps Rondo's copies the same as the site's. */
final class Feeds {

	public const WEEKDAYS = array( 'mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun' );

	/** Keeps these feeds apart from any that were saved in Rondo by hand. */
	private const ID_PREFIX = 'wp-';

	/** What has been put in the outbox: the zone, and each feed's form, hash and switch. */
	private const SENT_OPTION = 'rondo_sent';

	public static function path( int $form_id, string $feed ): string {
		return "feeds/{site}/$form_id/" . rawurlencode( $feed );
	}

	public static function schedule( array $settings ): array {
		$schedule = array_filter( wp_array_slice_assoc( $settings, array( 'every', 'unit', 'at', 'on', 'first', 'roll', 'end_date', 'max_successes', 'missed', 'anchor_field', 'max_successes_field' ) ), 'strlen' );
		$open     = array_values( array_filter( self::WEEKDAYS, fn( string $day ): bool => empty( $settings[ "closed_$day" ] ) ) );
		if ( ! $open ) {
			throw new Failure( __( 'At least one day of the week must be open.', 'rondo' ) );
		}
		if ( self::WEEKDAYS !== $open ) {
			$schedule['weekdays'] = $open;
		}
		$schedule['except'] = preg_split( '/[\s,]+/', $settings['except'] ?? '', -1, PREG_SPLIT_NO_EMPTY );
		foreach ( self::with_prefix( $settings, 'from_' ) as $setting => $field ) {
			$schedule['from_fields'][ $setting ] = (string) $field;
		}
		return $schedule;
	}

	/** $form is Gravity Forms' form object. */
	public static function definition( array $settings, array $form ): array {
		$feed = array(
			'name'     => (string) ( $settings['feedName'] ?? '' ),
			'schedule' => self::schedule( $settings ),
			'snapshot' => ! empty( $settings['snapshot'] ),
			'label'    => self::label_template( (string) ( $settings['label'] ?? '' ), $form ),
			'omit'     => array(),
		);
		foreach ( array( 'start_condition', 'run_condition' ) as $condition ) {
			$logic = $settings[ "{$condition}_conditional_logic_object" ] ?? null;
			if ( $logic && ! empty( $settings[ "{$condition}_conditional_logic" ] ) ) {
				$feed[ $condition ] = $logic;
			}
		}
		foreach ( array_keys( self::with_prefix( $settings, 'omit_' ) ) as $field_id ) {
			$feed['omit'] = array_merge( $feed['omit'], array( (string) $field_id ), self::input_ids( $form, (string) $field_id ) );
		}
		return $feed + array( 'overrides' => (object) self::with_prefix( $settings, 'override_' ) );
	}

	/**
	 * Puts what has changed in the outbox. Some changes to a feed fire no hook, so all are compared.
	 * $read returns the site's feeds, each with its 'form'.
	 */
	public static function sync( callable $read ): void {
		// This comes first, or a save in between would look like a change back to the old feeds.
		$before = (array) get_option( self::SENT_OPTION, array() );
		$now    = array( 'zone' => wp_timezone_string() );
		if ( ( $before['zone'] ?? '' ) !== $now['zone'] ) {
			$site = array(
				'timezone'  => $now['zone'],
				'companion' => true,
			);
			Outbox::add( 'PATCH', 'sites/{site}', $site );
		}
		foreach ( $read() as $feed ) {
			$id   = self::ID_PREFIX . $feed['id'];
			$path = self::path( (int) $feed['form_id'], $id );
			// Nothing is known of a feed whose form cannot be read, not even that it is gone.
			if ( ! $feed['form'] ) {
				$now['feeds'] = ( $now['feeds'] ?? array() ) + wp_array_slice_assoc( $before['feeds'] ?? array(), array( $path ) );
				continue;
			}
			$definition = self::definition( (array) $feed['meta'], $feed['form'] );
			$state      = array( md5( wp_json_encode( $definition ) ), (bool) $feed['is_active'] );
			$old        = $before['feeds'][ $path ] ?? array( '', $state[1] );
			// The switch goes by itself, so that it takes effect even if the settings are refused.
			if ( $old[1] !== $state[1] ) {
				Outbox::add( 'POST', $path . ( $state[1] ? '/on' : '/off' ) );
			}
			if ( $old[0] !== $state[0] ) {
				Outbox::add( 'PUT', $path, $definition + array( 'active' => $state[1] ) );
			}
			$now['feeds'][ $path ] = $state;
		}
		foreach ( array_keys( array_diff_key( $before['feeds'] ?? array(), $now['feeds'] ?? array() ) ) as $path ) {
			Outbox::add( 'DELETE', $path );
		}
		update_option( self::SENT_OPTION, $now, false );
	}

	/** Has the next sync send everything again, as for a new connection. */
	public static function resend(): void {
		$sent = (array) get_option( self::SENT_OPTION, array() );
		update_option( self::SENT_OPTION, array( 'feeds' => array_map( fn( array $state ): array => array( '', $state[1] ), $sent['feeds'] ?? array() ) ), false );
	}

	public static function uninstall(): void {
		delete_option( self::SENT_OPTION );
	}

	/** Whether the feed is off or deleted here, and Rondo has yet to hear of it. */
	public static function is_ending( int $form_id, string $feed ): bool {
		return Outbox::has( 'DELETE', self::path( $form_id, $feed ) ) || Outbox::has( 'POST', self::path( $form_id, $feed ) . '/off' );
	}

	/** The feed's label with Gravity Forms' merge tags filled in, or else Rondo's own. */
	public static function label( string $feed, array $entry, string $rondos ): string {
		$saved    = 0 === strpos( $feed, self::ID_PREFIX ) ? Addon::get_instance()->get_feed( (int) substr( $feed, strlen( self::ID_PREFIX ) ) ) : false;
		$template = (string) ( $saved['meta']['label'] ?? '' );
		if ( '' === $template ) {
			return $rondos;
		}
		// {user:...} means whoever is logged in, but a label must not change with its reader.
		$template = str_replace( '{user:', '{created_by:', $template );
		return trim( \GFCommon::replace_variables( $template, \GFAPI::get_form( $entry['form_id'] ), $entry, false, false, false, 'text' ) );
	}

	/** The label for Rondo's own lists and notes. Tags that only WordPress can fill are left out. */
	private static function label_template( string $label, array $form ): string {
		$text      = fn( string $plain ): string => str_replace( array( '{', '}' ), array( '{{', '}}' ), $plain );
		$tags      = array(
			'{entry_id}'              => '{parent_entry}',
			'{form_id}'               => (string) $form['id'],
			'{form_title}'            => $text( $form['title'] ),
			'{resubmission_progress}' => '{resubmission_progress}',
		);
		$translate = function ( array $piece ) use ( $tags, $text, $form ): string {
			if ( preg_match( '/^{[^{}]*?:(\d+(?:\.\d+)?)(:[^{}]*)?}\z/', $piece[0], $field ) ) {
				$inputs = self::input_ids( $form, $field[1] );
				return '{field:' . implode( '} {field:', $inputs ? $inputs : array( $field[1] ) ) . '}';
			}
			return strlen( $piece[0] ) > 1 ? $tags[ $piece[0] ] ?? '' : $text( $piece[0] );
		};
		return trim( preg_replace_callback( '/{[^{}]+}|[{}]/', $translate, $label ) );
	}

	/** The parts under which a field is stored, if it has parts: 1.3 and 1.6 for a name. */
	private static function input_ids( array $form, string $field_id ): array {
		foreach ( $form['fields'] as $field ) {
			if ( (string) $field->id === $field_id ) {
				return array_map( 'strval', array_column( (array) $field->get_entry_inputs(), 'id' ) );
			}
		}
		return array();
	}

	/** The settings that begin with a prefix and are not blank or unticked, by the rest of their name. */
	private static function with_prefix( array $settings, string $prefix ): array {
		$found = array();
		foreach ( $settings as $name => $value ) {
			if ( 0 === strpos( $name, $prefix ) && '' !== $value && ( 'omit_' !== $prefix || $value ) ) {
				$found[ substr( $name, strlen( $prefix ) ) ] = $value;
			}
		}
		return $found;
	}
}
