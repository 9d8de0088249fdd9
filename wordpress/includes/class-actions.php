<?php

namespace Rondo;

defined( 'ABSPATH' ) || exit;

/** What people ask of series. These calls wait for Rondo, so that what is reported was done. */
final class Actions {

	public const CAPABILITY = 'gravityforms_edit_entries';

	public static function init(): void {
		add_filter( 'gform_entry_list_bulk_actions', array( self::class, 'list_bulk_actions' ), 10, 2 );
		add_action( 'gform_entry_list_action', array( self::class, 'do_bulk_action' ), 10, 3 );
	}

	public static function names(): array {
		return array(
			'start'   => __( 'Start from now', 'rondo' ),
			'run'     => __( 'Run now', 'rondo' ),
			'retry'   => __( 'Retry', 'rondo' ),
			'dismiss' => __( 'Dismiss', 'rondo' ),
			'skip'    => __( 'Skip the next run', 'rondo' ),
			'move'    => __( 'Move it and all later runs', 'rondo' ),
			'reschedule' => __( 'Reschedule', 'rondo' ),
			'pause'   => __( 'Pause', 'rondo' ),
			'resume'  => __( 'Resume', 'rondo' ),
			'apply'   => __( 'Apply the feed\'s schedule', 'rondo' ),
			'cancel'  => __( 'Cancel', 'rondo' ),
		);
	}

	/** For the actions that cannot be undone. */
	public static function confirmations(): array {
		return array(
			'run'     => __( 'Submit a child now, in place of the next run?', 'rondo' ),
			'retry'   => __( 'Submit the failed run again now?', 'rondo' ),
			'dismiss' => __( 'Give the failed run up?', 'rondo' ),
			'skip'    => __( 'Skip the next run?', 'rondo' ),
			'cancel'  => __( 'Cancel for good? No more children will be submitted.', 'rondo' ),
		);
	}

	/** Answers the page's script with the HTML that $render makes of the posted texts. */
	public static function answer( string $capability, callable $render ): void {
		check_ajax_referer( 'rondo', 'nonce' );
		if ( ! \GFCommon::current_user_can_any( $capability ) ) {
			wp_send_json_error( null, 403 );
		}
		try {
			$html = $render( array_filter( wp_unslash( $_POST ), 'is_string' ) );
		} catch ( Failure $failure ) {
			$html = Card::items( array( $failure->getMessage() ), 'rondo-bad' );
		}
		wp_send_json_success( $html );
	}

	/** Acts on the entries' series of the given feeds, and returns Rondo's report. */
	public static function ask( string $kind, int $form_id, array $feeds, array $entry_ids, array $arguments = array(), string $key = '' ): array {
		if ( ! \GFCommon::current_user_can_any( self::CAPABILITY ) ) {
			throw new Failure( __( 'You may not edit entries.', 'rondo' ) );
		}
		$series = array();
		foreach ( $feeds as $feed ) {
			foreach ( $entry_ids as $entry_id ) {
				$series[] = implode( '/', array( Connection::site(), $form_id, $feed, (int) $entry_id ) );
			}
		}
		// What happened on the site before must reach Rondo before the action does.
		Outbox::drain();
		$by = wp_get_current_user()->user_login;
		return Connection::call( 'POST', 'actions', compact( 'kind', 'series', 'by' ) + $arguments, '' === $key ? array() : array( 'Idempotency-Key' => $key ) );
	}

	/** A report as HTML. */
	public static function outcome( array $report ): string {
		$good = array();
		$bad  = array_column( $report['refusals'], 'cause' );
		if ( 'finished' !== $report['stage'] ) {
			$good[] = __( 'Rondo has the request, and has not finished it yet. Do not ask again.', 'rondo' );
		} elseif ( $report['done'] > 0 ) {
			/* translators: %d: a number. */
			$good[] = sprintf( _n( 'Done for %d series.', 'Done for %d series.', $report['done'], 'rondo' ), $report['done'] );
		}
		foreach ( array_count_values( array_filter( array_column( $report['effects'], 'refusal' ) ) ) as $cause => $count ) {
			/* translators: 1: a number, 2: the cause. */
			$bad[] = sprintf( __( 'Not done for %1$d: %2$s', 'rondo' ), $count, $cause );
		}
		return Card::items( $good, 'rondo-good' ) . Card::items( $bad, 'rondo-bad' );
	}

	public static function list_bulk_actions( array $actions, $form_id ): array {
		if ( \GFCommon::current_user_can_any( self::CAPABILITY ) && Addon::get_instance()->get_feeds( $form_id ) ) {
			// These need a time, an interval or a run to be chosen, which the card offers.
			foreach ( array_diff_key( self::names(), array_flip( array( 'move', 'reschedule', 'dismiss' ) ) ) as $kind => $name ) {
				$actions[ "rondo_$kind" ] = esc_html( "Rondo: $name" );
			}
		}
		return $actions;
	}

	/** Gravity Forms has checked the nonce. */
	public static function do_bulk_action( $action, $entry_ids, $form_id ): void {
		if ( ! preg_match( '/^rondo_(\w+)\z/', (string) $action, $kind ) || ! $entry_ids ) {
			return;
		}
		try {
			$feeds = array();
			foreach ( Connection::each( 'feeds', array( 'form' => $form_id ) ) as $feed ) {
				if ( $feed['active'] || 'start' !== $kind[1] ) {
					$feeds[] = $feed['feed']['feed'];
				}
			}
			if ( ! $feeds ) {
				throw new Failure( __( 'The form has no active feed in Rondo.', 'rondo' ) );
			}
			// Reloading the page posts the action again, which must not run or skip a second time.
			$key    = md5( wp_json_encode( array( rgpost( 'rondo_key' ), $action, $entry_ids ) ) );
			$report = self::ask( $kind[1], (int) $form_id, $feeds, $entry_ids, 'start' === $kind[1] ? array( 'only_new' => true ) : array(), rgpost( 'rondo_key' ) ? $key : '' );
			$html   = self::outcome( $report );
			foreach ( 'start' === $kind[1] ? $entry_ids : array() as $entry_id ) {
				Entries::read_series_later( (int) $form_id, (int) $entry_id );
			}
		} catch ( Failure $failure ) {
			$html = Card::items( array( $failure->getMessage() ), 'rondo-bad' );
		}
		printf( '<div class="alert info rondo-outcome">%s</div>', wp_kses_post( $html ) );
	}

	/** Only the operator may purge a site, so it deletes each parent and feed that Rondo has. */
	public static function remove_site(): void {
		Outbox::drain();
		$events = array();
		foreach ( Connection::each( 'feeds' ) as $feed ) {
			$events[] = array(
				'form'         => $feed['form'],
				'feed_deleted' => array( 'feed' => $feed['feed']['feed'] ),
			);
		}
		foreach ( Connection::each( 'series' ) as $series ) {
			list( , $form_id, , $entry_id ) = explode( '/', $series['series'] );
			$events[]                       = Entries::deletion( $form_id, $entry_id );
		}
		foreach ( array_chunk( $events, 1000 ) as $batch ) {
			Connection::call( 'POST', 'events', $batch );
		}
	}
}
