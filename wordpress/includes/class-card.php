<?php

namespace Rondo;

defined( 'ABSPATH' ) || exit;

/** The box on an entry's page. Its script fills it, so that the page never waits for Rondo. */
final class Card {

	private const LISTED = 10;

	public static function init(): void {
		add_filter( 'gform_entry_detail_meta_boxes', array( self::class, 'add_box' ), 10, 2 );
		add_action( 'wp_ajax_rondo_card', fn() => Actions::answer( 'gravityforms_view_entries', array( self::class, 'act_and_render' ) ) );
	}

	public static function add_box( array $boxes, array $entry ): array {
		if ( '' !== Connection::site() ) {
			$boxes['rondo'] = array(
				'title'    => 'Rondo',
				'context'  => 'side',
				'priority' => 'high',
				'callback' => fn() => printf( '<div id="rondo-card" data-entry="%d" aria-live="polite">%s</div>', (int) $entry['id'], esc_html__( 'Loading…', 'rondo' ) ),
			);
		}
		return $boxes;
	}

	public static function act_and_render( array $posted ): string {
		$entry = \GFAPI::get_entry( absint( $posted['entry'] ?? 0 ) );
		if ( is_wp_error( $entry ) ) {
			throw new Failure( $entry->get_error_message() );
		}
		if ( Entries::is_child( $entry ) ) {
			return self::child( $entry );
		}
		$html = '';
		if ( isset( $posted['kind'], $posted['feed'] ) ) {
			try {
				$arguments  = array_filter( wp_array_slice_assoc( $posted, array( 'when', 'once', 'settings', 'occurrence', 'expected_target' ) ) );
				$arguments += array_filter( array( 'schedule' => wp_array_slice_assoc( $posted, array( 'every', 'unit' ) ) ) );
				$html       = Actions::outcome( Actions::ask( $posted['kind'], (int) $entry['form_id'], array( $posted['feed'] ), array( $entry['id'] ), $arguments ) );
			} catch ( Failure $failure ) {
				$html = self::items( array( $failure->getMessage() ), 'rondo-bad' );
			}
		}
		return $html . self::parent( $entry );
	}

	private static function child( array $entry ): string {
		$parent_id = Occurrence::parent_of( (int) $entry['id'] );
		$facts     = array(
			__( 'Parent', 'rondo' )   => $parent_id ? self::link( $entry, $parent_id ) : '',
			__( 'Label', 'rondo' )    => esc_html( (string) $entry['feed_label'] ),
			__( 'Progress', 'rondo' ) => esc_html( (string) $entry['resubmission_progress'] ),
		);
		return sprintf( '<p>%s</p>', esc_html__( 'This entry was submitted automatically.', 'rondo' ) ) . self::facts( $facts );
	}

	private static function parent( array $entry ): string {
		$all_series = Connection::call( 'GET', 'series', Entries::series_query( (int) $entry['form_id'], (int) $entry['id'] ) )['series'];
		Entries::mark_parent( (int) $entry['id'], $all_series );
		$sections = array();
		foreach ( $all_series as $series ) {
			$sections[ explode( '/', $series['series'] )[2] ] = self::series( $series['series'], $entry );
		}
		foreach ( Connection::each( 'feeds', array( 'form' => $entry['form_id'] ) ) as $feed ) {
			if ( $feed['active'] ) {
				$sections[ $feed['feed']['feed'] ] ??= sprintf( '<h4>%s</h4><p>%s</p>%s', esc_html( $feed['feed']['name'] ), esc_html__( 'This entry has no series under this feed.', 'rondo' ), self::group( '', self::button( 'start' ) ) );
			}
		}
		$html = $sections ? '' : sprintf( '<p>%s</p>', esc_html__( 'This form has no active feed.', 'rondo' ) );
		foreach ( $sections as $feed => $section ) {
			$html .= sprintf( '<section data-feed="%s">%s</section>', esc_attr( $feed ), $section );
		}
		$children = array_map( fn( int $id ): string => self::link( $entry, $id ), Occurrence::children_of( (int) $entry['id'], self::LISTED ) );
		return $html . self::facts( array( __( 'Latest children', 'rondo' ) => implode( ', ', $children ) ) );
	}

	private static function series( string $name, array $entry ): string {
		$path   = 'series/' . implode( '/', array_map( 'rawurlencode', explode( '/', $name ) ) );
		$series = Connection::call( 'GET', $path, array( 'targets' => 1 ) );
		$facts  = array(
			__( 'Status', 'rondo' )   => self::status( $series['status'] ),
			__( 'Now', 'rondo' )      => 'target' === $series['waiting']['reason'] ? '' : esc_html( $series['waiting']['text'] ),
			__( 'Next run', 'rondo' ) => self::time( $series['target'] ),
			__( 'Schedule', 'rondo' ) => esc_html( $series['schedule'] ),
			__( 'Progress', 'rondo' ) => esc_html( $series['progress'] ),
			__( 'Issue', 'rondo' )    => self::issue( $series ),
		);
		$html   = sprintf( '<h4>%s</h4>', esc_html( Entries::label( $series, $entry ) ) ) . self::facts( $facts );
		foreach ( $series['failures']['occurrences'] as $failed ) {
			$data = array( 'occurrence' => $failed['occurrence'] );
			/* translators: %s: a date and time. */
			$text  = sprintf( $failed['in_doubt'] ? esc_html__( 'The run of %s failed, but its child may exist.', 'rondo' ) : esc_html__( 'The run of %s was not sent.', 'rondo' ), self::time( $failed['target'] ) );
			$html .= "<p class=\"rondo-bad\">$text</p>" . self::group( '', self::button( 'retry', $data ) . self::button( 'dismiss', $data ) );
		}
		return $html . self::buttons( $series ) . self::history( Connection::call( 'GET', "$path/history" ), $entry );
	}

	private static function buttons( array $series ): string {
		$offer = fn( string $kind, array $data = array(), string $name = '' ): string => in_array( $kind, $series['actions'], true ) ? self::button( $kind, $data, $name ) : '';
		// The run that was shown is the one that is meant, even if it has gone by since.
		$shown = array( 'expected_target' => $series['target'] );
		$usual = $offer( 'start' ) . $offer( 'run', $shown ) . $offer( 'skip', $shown ) . $offer( 'pause' ) . $offer( 'resume' ) . $offer( 'cancel' );
		/* translators: %s: a time zone. */
		$when  = sprintf( '<label>%s <input type="datetime-local" data-name="when"></label>', esc_html( sprintf( __( 'A time in %s', 'rondo' ), $series['timezone'] ) ) );
		$every = sprintf( '<label>%s <input type="number" min="1" data-name="every"><select data-name="unit">%s</select></label>', esc_html__( 'For this series alone, every', 'rondo' ), self::options( Addon::units(), 'month' ) );
		$more  = self::group( $when, $offer( 'move', $shown + array( 'once' => 'true' ), __( 'Move the next run', 'rondo' ) ) . $offer( 'move', $shown ) . $offer( 'pause', array(), __( 'Pause until then', 'rondo' ) ) )
			. self::group( $every, $offer( 'reschedule' ) )
			. self::group( '', $offer( 'apply' ) . $offer( 'apply', array( 'settings' => 'true' ), __( 'Apply all of the feed\'s settings', 'rondo' ) ) );
		return self::group( '', $usual ) . ( $more ? sprintf( '<details><summary>%s</summary>%s</details>', esc_html__( 'Change the schedule', 'rondo' ), $more ) : '' );
	}

	/** Buttons, with the inputs that they send. */
	private static function group( string $inputs, string $buttons ): string {
		return $buttons ? "<div class=\"rondo-actions\">$inputs$buttons</div>" : '';
	}

	private static function button( string $kind, array $data = array(), string $name = '' ): string {
		if ( ! \GFCommon::current_user_can_any( Actions::CAPABILITY ) ) {
			return '';
		}
		return sprintf( '<button type="button" class="button" data-request="%s">%s</button>', esc_attr( wp_json_encode( compact( 'kind' ) + $data ) ), esc_html( $name ? $name : Actions::names()[ $kind ] ) );
	}

	private static function history( array $history, array $entry ): string {
		$html = '';
		foreach ( array_reverse( $history['entries'] ) as $item ) {
			$words = $item['words'];
			$child = (int) ( $item['attempt']['child_entry'] ?? 0 );
			$html .= sprintf( '<li><strong>%s</strong> %s %s<br><small>%s</small></li>', esc_html( $words['title'] ), esc_html( $words['text'] ), $child ? self::link( $entry, $child ) : '', esc_html( $words['time'] ) );
		}
		return sprintf( '<details><summary>%s</summary><ul>%s</ul></details>', esc_html__( 'History', 'rondo' ), $html );
	}

	// Pieces of HTML, which the other screens share.

	public static function statuses(): array {
		return array(
			'active'    => __( 'Active', 'rondo' ),
			'paused'    => __( 'Paused', 'rondo' ),
			'stopped'   => __( 'Stopped', 'rondo' ),
			'completed' => __( 'Completed', 'rondo' ),
			'canceled'  => __( 'Canceled', 'rondo' ),
		);
	}

	public static function status( string $status ): string {
		return sprintf( '<span class="rondo-status rondo-%s">%s</span>', esc_attr( $status ), esc_html( self::statuses()[ $status ] ?? $status ) );
	}

	public static function issue( array $series ): string {
		return empty( $series['issue'] ) ? '' : self::items( array_filter( array( $series['issue_text'], $series['issue']['detail'] ) ), 'rondo-bad' );
	}

	/** In the site's zone and formats. */
	public static function time( ?string $instant ): string {
		return $instant ? esc_html( wp_date( get_option( 'date_format' ) . ' ' . get_option( 'time_format' ) . ' T', strtotime( $instant ) ) ) : '';
	}

	public static function items( array $texts, string $class = '' ): string {
		return $texts ? sprintf( '<ul class="%s"><li>%s</li></ul>', esc_attr( $class ), implode( '</li><li>', array_map( 'esc_html', $texts ) ) ) : '';
	}

	public static function options( array $labels, string $chosen ): string {
		$html = '';
		foreach ( $labels as $value => $label ) {
			$html .= sprintf( '<option value="%s" %s>%s</option>', esc_attr( $value ), selected( $chosen, $value, false ), esc_html( $label ) );
		}
		return $html;
	}

	private static function link( array $sibling, int $entry_id ): string {
		return sprintf( '<a href="%s">#%d</a>', esc_url( Entries::url( (int) $sibling['form_id'], $entry_id ) ), $entry_id );
	}

	/** From each name to its HTML. Empty ones are left out. */
	private static function facts( array $facts ): string {
		$html = '';
		foreach ( array_filter( $facts, 'strlen' ) as $name => $value ) {
			$html .= sprintf( '<dt>%s</dt><dd>%s</dd>', esc_html( $name ), $value );
		}
		return $html ? "<dl>$html</dl>" : '';
	}
}
