<?php

namespace Rondo;

defined( 'ABSPATH' ) || exit;

/**
 * Calls to Rondo that wait in a table, and go out in order once the visitor has their answer.
 * Rondo also asks the site to drain it, so that it does not depend on visitors.
 *
 * A row that Rondo refuses is set aside for an administrator. Any other failure holds the line.
 */
final class Outbox {

	public const CRON_HOOK = 'rondo_drain';

	private const TROUBLE_OPTION = 'rondo_trouble';
	private const DRAIN_S        = 15;
	private const OVERDUE_S      = 600;

	public static function add( string $method, string $path, ?array $body = null, int $entry_id = 0 ): void {
		// A refused change must not be sent again after a newer one.
		Database::write( 'DELETE FROM ' . Database::outbox() . ' WHERE path = %s AND entry_id = %d AND refusal IS NOT NULL', $path, $entry_id );
		Database::write(
			'INSERT INTO ' . Database::outbox() . ' (method, path, body, entry_id, queued) VALUES (%s, %s, %s, %d, %d)',
			$method,
			$path,
			wp_json_encode( $body ),
			$entry_id,
			time()
		);
		self::drain_after_answer();
	}

	public static function has( string $method, string $path ): bool {
		return (bool) Database::read( 'SELECT id FROM ' . Database::outbox() . ' WHERE method = %s AND path = %s AND refusal IS NULL LIMIT 1', $method, $path );
	}

	/** For an entry that is deleted, whose values must not stay here. */
	public static function drop_entry( int $entry_id ): void {
		Database::write( 'DELETE FROM ' . Database::outbox() . ' WHERE entry_id = %d', $entry_id );
	}

	public static function drain_after_answer(): void {
		add_action( 'shutdown', array( self::class, 'on_shutdown' ), PHP_INT_MAX );
	}

	public static function on_shutdown(): void {
		foreach ( array( 'fastcgi_finish_request', 'litespeed_finish_request' ) as $finish ) {
			if ( function_exists( $finish ) ) {
				session_write_close();
				$finish();
				self::drain();
				return;
			}
		}
		// This server cannot answer before PHP ends, so another request does the sending.
		wp_schedule_single_event( time(), self::CRON_HOOK );
		spawn_cron();
	}

	/** One process drains at a time, which keeps the order. The others return at once. */
	public static function drain(): void {
		$until = time() + self::DRAIN_S;
		try {
			while ( time() < $until && self::next_row() && Database::lock( 'outbox', 0 ) ) {
				try {
					self::send( self::next_row() );
				} finally {
					Database::unlock( 'outbox' );
				}
				delete_option( self::TROUBLE_OPTION );
			}
		} catch ( Failure $failure ) {
			update_option( self::TROUBLE_OPTION, $failure->getMessage(), false );
		}
	}

	public static function uninstall(): void {
		remove_action( 'shutdown', array( self::class, 'on_shutdown' ), PHP_INT_MAX );
		wp_clear_scheduled_hook( self::CRON_HOOK );
		delete_option( self::TROUBLE_OPTION );
	}

	/** Changes go before questions, which may have to wait for Rondo's answer. */
	private static function next_row(): ?array {
		$sql = 'SELECT * FROM ' . Database::outbox() . ' WHERE refusal IS NULL AND due <= %d AND method';
		return Database::read( "$sql <> 'GET' ORDER BY id LIMIT 1", time() )[0]
			?? Database::read( "$sql = 'GET' ORDER BY id LIMIT 1", time() )[0]
			?? null;
	}

	private static function send( ?array $row ): void {
		if ( ! $row ) {
			return;
		}
		try {
			if ( 'GET' !== $row['method'] ) {
				Connection::call( $row['method'], $row['path'], (array) json_decode( $row['body'] ) );
			} elseif ( ! self::ask( $row ) ) {
				return;
			}
		} catch ( Failure $failure ) {
			if ( ! $failure->is_refusal() ) {
				throw $failure;
			}
			// Switching or deleting a feed that Rondo does not have leaves nothing to mend.
			if ( 'null' !== $row['body'] ) {
				Database::write( 'UPDATE ' . Database::outbox() . ' SET refusal = %s WHERE id = %d', $failure->getMessage(), $row['id'] );
				return;
			}
		}
		Database::write( 'DELETE FROM ' . Database::outbox() . ' WHERE id = %d', $row['id'] );
	}

	/**
	 * Asks which series an entry has started, and returns whether that is settled. "None" may mean
	 * that Rondo has yet to apply the entry, so it is asked again for a while.
	 */
	private static function ask( array $row ): bool {
		if ( time() - $row['queued'] < 2 ) {
			usleep( 500000 );
		}
		$series = Connection::call( 'GET', $row['path'], (array) json_decode( $row['body'] ) )['series'];
		if ( $series ) {
			do_action( 'rondo_series_read', (int) $row['entry_id'], $series );
		}
		if ( $series || ( $row['due'] > 0 && time() - $row['queued'] > self::OVERDUE_S ) ) {
			return true;
		}
		Database::write( 'UPDATE ' . Database::outbox() . ' SET due = %d WHERE id = %d', time() + min( self::OVERDUE_S, 5 + 2 * ( time() - $row['queued'] ) ), $row['id'] );
		return false;
	}

	public static function show_trouble(): void {
		if ( '' === Connection::site() || ! self::may_mend() ) {
			return;
		}
		if ( Connection::has_moved() ) {
			self::notice( Connection::moved_message() . ' ' . __( 'If this is the live site, enter its token again under Forms, Settings, Rondo.', 'rondo' ) );
			return;
		}
		try {
			$waiting = Database::read( 'SELECT COUNT(*) AS count, MIN(queued) AS since FROM ' . Database::outbox() . " WHERE refusal IS NULL AND method <> 'GET'" )[0];
			$refused = Database::read( 'SELECT id, path, entry_id, refusal FROM ' . Database::outbox() . ' WHERE refusal IS NOT NULL ORDER BY id LIMIT 5' );
		} catch ( Failure $failure ) {
			self::notice( $failure->getMessage() );
			return;
		}
		$trouble = get_option( self::TROUBLE_OPTION, '' );
		if ( $waiting['count'] > 0 && ( $trouble || time() - $waiting['since'] > self::OVERDUE_S ) ) {
			/* translators: 1: a number, 2: a span of time, 3: the last error. */
			$text = _n( '%1$d change has waited %2$s to be sent, and is tried again by itself. %3$s', '%1$d changes have waited up to %2$s to be sent, and are tried again by themselves. %3$s', (int) $waiting['count'], 'rondo' );
			self::notice( sprintf( $text, $waiting['count'], human_time_diff( (int) $waiting['since'] ), $trouble ) );
			self::drain_after_answer();
		}
		array_map( array( self::class, 'show_refused' ), $refused );
	}

	private static function show_refused( array $row ): void {
		$links = '';
		$words = array(
			'retry'   => __( 'Try again', 'rondo' ),
			'dismiss' => __( 'Dismiss', 'rondo' ),
		);
		foreach ( $words as $choice => $word ) {
			$url    = wp_nonce_url( admin_url( "admin-post.php?action=rondo_refused&choice=$choice&row={$row['id']}" ), 'rondo_refused' );
			$links .= sprintf( ' <a href="%s">%s</a>', esc_url( $url ), esc_html( $word ) );
		}
		/* translators: %d: an entry's id. */
		$subject = $row['entry_id'] ? sprintf( __( 'entry %d', 'rondo' ), $row['entry_id'] ) : str_replace( '/{site}', '', $row['path'] );
		/* translators: 1: what was changed, 2: why it was refused. */
		self::notice( sprintf( __( 'A change to %1$s was refused. %2$s', 'rondo' ), $subject, $row['refusal'] ), $links );
	}

	public static function handle_refused(): void {
		check_admin_referer( 'rondo_refused' );
		if ( ! self::may_mend() ) {
			wp_die( esc_html__( 'You may not change Rondo\'s settings.', 'rondo' ), 403 );
		}
		$sql = 'retry' === sanitize_key( $_GET['choice'] ?? '' ) ? 'UPDATE %s SET refusal = NULL' : 'DELETE FROM %s';
		Database::write( sprintf( $sql, Database::outbox() ) . ' WHERE id = %d AND refusal IS NOT NULL', absint( $_GET['row'] ?? 0 ) );
		self::drain();
		wp_safe_redirect( wp_get_referer() ? wp_get_referer() : admin_url() );
		exit;
	}

	private static function may_mend(): bool {
		return current_user_can( 'manage_options' ) || current_user_can( 'gravityforms_edit_settings' );
	}

	/** Gravity Forms hides notices on its own pages unless they have the class gf-notice. */
	private static function notice( string $text, string $html = '' ): void {
		printf( '<div class="notice notice-error gf-notice rondo-notice"><p><strong>Rondo:</strong> %s%s</p></div>', esc_html( $text ), wp_kses_post( $html ) );
	}
}
