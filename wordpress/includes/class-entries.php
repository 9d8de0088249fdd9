<?php

namespace Rondo;

defined( 'ABSPATH' ) || exit;

/** Tells Rondo what happens to entries, and gives them the five entry-meta fields. */
final class Entries {

	private const ROUTE = 'sites/{site}/gravity-forms';

	/** Its entries need no event each. */
	private static int $form_being_deleted = 0;

	public static function init(): void {
		// After other add-ons' feeds, so that conditions see what those set, such as a payment's status.
		self::on( 'gform_entry_post_save', fn( array $entry ) => self::submitted( (int) $entry['id'] ) );
		self::on( 'gform_update_status', fn( $id, $status, $before ) => 'spam' === $before && 'active' === $status ? self::submitted( (int) $id ) : null );
		self::on( 'gform_after_update_entry', fn( $form, $id ) => self::edited( (int) $id ) );
		self::on( 'gform_post_update_entry', fn( array $entry ) => self::edited( (int) $entry['id'] ) );
		self::on( 'gform_delete_entry', fn( $id ) => self::deleted( (int) $id ) );
		self::on( 'gform_before_delete_form', fn( $id ) => self::form_deleted( (int) $id ) );
		add_filter( 'wp_privacy_personal_data_erasers', array( self::class, 'follow_eraser' ), 100 );
		add_action( 'rondo_series_read', array( self::class, 'mark_parent' ), 10, 2 );
		add_filter( 'gform_custom_merge_tags', array( self::class, 'list_merge_tags' ) );
		add_filter( 'gform_replace_merge_tags', array( self::class, 'fill_merge_tags' ), 10, 7 );
		add_filter( 'gform_entries_field_value', array( self::class, 'show_column' ), 10, 4 );
	}

	/** Trouble here must not fail a visitor's submission, so it is only logged. */
	private static function on( string $hook, callable $handler ): void {
		$guarded = static function ( ...$arguments ) use ( $hook, $handler ) {
			try {
				$handler( ...$arguments );
			} catch ( \Throwable $failure ) {
				error_log( "Rondo missed $hook: " . $failure->getMessage() );
			}
			return $arguments[0];
		};
		add_filter( $hook, $guarded, 100, 3 );
	}

	public static function is_child( array $entry ): bool {
		return ! empty( $entry['is_auto_submission'] ) || 0 === strpos( (string) $entry['user_agent'], Children::AGENT_PREFIX );
	}

	public static function url( int $form_id, int $entry_id ): string {
		return admin_url( "admin.php?page=gf_entries&view=entry&id=$form_id&lid=$entry_id" );
	}

	/** The query for an entry's series. */
	public static function series_query( int $form_id, int $entry_id ): array {
		return array(
			'form'   => $form_id,
			'parent' => $entry_id,
			'limit'  => 500,
		);
	}

	/** Only Rondo knows whether an entry has become a parent. Its answer comes to mark_parent(). */
	public static function read_series_later( int $form_id, int $entry_id ): void {
		Outbox::add( 'GET', 'series', self::series_query( $form_id, $entry_id ), $entry_id );
	}

	/** The entry as it is stored, which has no unsaved password; or null unless Rondo may need it. */
	private static function possible_parent( int $entry_id ): ?array {
		$entry = \GFAPI::get_entry( $entry_id );
		if ( is_wp_error( $entry ) || self::is_child( $entry ) ) {
			return null;
		}
		return $entry['is_parent_submission'] || Addon::get_instance()->get_feeds( $entry['form_id'] ) ? $entry : null;
	}

	private static function submitted( int $entry_id ): void {
		$entry = self::possible_parent( $entry_id );
		if ( ! $entry || 'active' !== $entry['status'] || ! Addon::get_instance()->get_active_feeds( $entry['form_id'] ) ) {
			return;
		}
		Addon::get_instance()->sync_feeds();
		Outbox::add( 'POST', self::ROUTE, self::for_rondo( $entry ), $entry_id );
		self::read_series_later( (int) $entry['form_id'], $entry_id );
	}

	private static function edited( int $entry_id ): void {
		$entry = self::possible_parent( $entry_id );
		if ( $entry ) {
			Outbox::add( 'POST', self::ROUTE, array( 'rondo_edited' => true ) + self::for_rondo( $entry ), $entry_id );
		}
		if ( $entry && $entry['is_parent_submission'] ) {
			self::read_series_later( (int) $entry['form_id'], $entry_id );
		}
	}

	private static function for_rondo( array $entry ): array {
		unset( $entry['ip'], $entry['user_agent'] );
		return $entry;
	}

	private static function deleted( int $entry_id ): void {
		Outbox::drop_entry( $entry_id );
		$entry = self::possible_parent( $entry_id );
		if ( $entry && (int) $entry['form_id'] !== self::$form_being_deleted ) {
			Outbox::add( 'POST', 'events', self::deletion( $entry['form_id'], $entry['id'] ), $entry_id );
		}
	}

	public static function deletion( string $form_id, string $entry_id ): array {
		return array(
			'form'          => $form_id,
			'entry_deleted' => array( 'entry' => $entry_id ),
		);
	}

	private static function form_deleted( int $form_id ): void {
		self::$form_being_deleted = $form_id;
		if ( '' !== Connection::site() ) {
			$event = array(
				'form'         => (string) $form_id,
				'form_deleted' => new \stdClass(),
			);
			Outbox::add( 'POST', 'events', $event );
		}
	}

	/** Gravity Forms' eraser changes values without firing a hook. */
	public static function follow_eraser( array $erasers ): array {
		foreach ( $erasers as &$eraser ) {
			if ( array( 'GFForms', 'data_eraser' ) === ( $eraser['callback'] ?? null ) ) {
				$eraser['callback'] = static function ( string $email, int $page = 1 ): array {
					require_once \GFCommon::get_base_path() . '/includes/class-personal-data.php';
					$entries = \GF_Personal_Data::get_entries( $email, $page );
					$result  = \GFForms::data_eraser( $email, $page );
					foreach ( $entries as $entry ) {
						// A label can hold any of the values.
						gform_delete_meta( $entry['id'], 'feed_label' );
						self::edited( (int) $entry['id'] );
					}
					return $result;
				};
			}
		}
		return $erasers;
	}

	/** The fields in the form of the gform_entry_meta filter. */
	public static function meta(): array {
		$field = fn( string $label, bool $is_numeric, array $filter ): array => compact( 'label', 'is_numeric', 'filter' ) + array( 'is_default_column' => false );
		$text  = array( 'operators' => array( 'is', 'isnot', 'contains' ) );
		$flag  = array(
			'operators' => array( 'is', 'isnot' ),
			'choices'   => array(
				array(
					'text'  => __( 'Yes', 'rondo' ),
					'value' => '1',
				),
			),
		);
		return array(
			'is_auto_submission'    => $field( __( 'Automatic submission', 'rondo' ), false, $flag ),
			'resubmission_progress' => $field( __( 'Resubmission progress', 'rondo' ), false, $text ),
			'feed_label'            => $field( __( 'Feed label', 'rondo' ), false, $text ),
			'is_parent_submission'  => $field( __( 'Parent submission', 'rondo' ), false, $flag ),
			'total_resubmissions'   => $field( __( 'Total resubmissions', 'rondo' ), true, array( 'operators' => array( 'is', 'isnot', '>', '<' ) ) ),
		);
	}

	/** Returns the meta that it stored. */
	public static function mark_child( array $entry, string $feed, string $progress, string $label ): array {
		$meta = array(
			'is_auto_submission'    => '1',
			'resubmission_progress' => $progress,
		);
		return self::store( $entry, $meta + array( 'feed_label' => Feeds::label( $feed, $meta + $entry, $label ) ) );
	}

	public static function count_child( array $parent, string $feed, string $label ): void {
		$meta = array(
			'is_parent_submission' => '1',
			'total_resubmissions'  => (int) $parent['total_resubmissions'] + 1,
			'feed_label'           => $parent['feed_label'] ? $parent['feed_label'] : Feeds::label( $feed, $parent, $label ),
		);
		self::store( $parent, $meta );
	}

	/** Brings a parent's meta in line with its series, as Rondo lists them. Rondo may not have counted the latest child yet. */
	public static function mark_parent( int $entry_id, array $all_series ): void {
		$entry = \GFAPI::get_entry( $entry_id );
		if ( is_wp_error( $entry ) || ! $all_series ) {
			return;
		}
		$meta = array(
			'is_parent_submission' => '1',
			'total_resubmissions'  => max( array_sum( array_column( $all_series, 'successes' ) ), Occurrence::count_children( $entry_id ) ),
			'feed_label'           => implode( ', ', array_map( fn( array $series ): string => self::label( $series, $entry ), $all_series ) ),
		);
		self::store( $entry, $meta );
	}

	public static function label( array $series, array $parent ): string {
		return Feeds::label( explode( '/', $series['series'] )[2], array( 'resubmission_progress' => $series['progress'] ) + $parent, $series['label'] );
	}

	private static function store( array $entry, array $meta ): array {
		foreach ( $meta as $key => $value ) {
			gform_update_meta( $entry['id'], $key, $value, $entry['form_id'] );
		}
		return $meta;
	}

	public static function list_merge_tags( array $tags ): array {
		foreach ( self::meta() as $key => $field ) {
			$tags[] = array(
				'label' => $field['label'],
				'tag'   => "{{$key}}",
			);
		}
		return $tags;
	}

	/** Gravity Forms passes anything for $text and $entry, so they have no types. */
	public static function fill_merge_tags( $text, $form, $entry, $url_encode, $esc_html, $nl2br = false, $format = 'html' ) {
		if ( ! is_string( $text ) || empty( $entry['id'] ) ) {
			return $text;
		}
		$values = array();
		foreach ( array_keys( self::meta() ) as $key ) {
			$value = (string) ( $entry[ $key ] ?? '' );
			if ( 0 === strpos( $key, 'is_' ) ) {
				$value = $value ? 'true' : 'false';
			} elseif ( 'total_resubmissions' === $key ) {
				$value = (string) (int) $value;
			}
			// A label holds a visitor's words, which must not become HTML, tags or shortcodes.
			$value                = \GFCommon::format_variable_value( $value, $url_encode, $esc_html || ( 'html' === $format && ! $url_encode ), $format, $nl2br );
			$values[ "{{$key}}" ] = \GFCommon::encode_merge_tag( \GFCommon::encode_shortcodes( $value ) );
		}
		return strtr( $text, $values );
	}

	/** Returns a cell's HTML. */
	public static function show_column( $html, $form_id, $key, array $entry ) {
		if ( ! isset( self::meta()[ $key ] ) ) {
			return $html;
		}
		return esc_html( 0 === strpos( $key, 'is_' ) && $entry[ $key ] ? __( 'Yes', 'rondo' ) : (string) $entry[ $key ] );
	}
}
