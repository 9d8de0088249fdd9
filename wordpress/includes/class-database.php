<?php

namespace Rondo;

defined( 'ABSPATH' ) || exit;

/** The plugin's two tables, of which each site of a network has its own, and its locks. */
final class Database {

	private const VERSION_OPTION = 'rondo_tables';
	private const VERSION        = '1';

	public static function outbox(): string {
		return $GLOBALS['wpdb']->prefix . 'rondo_outbox';
	}

	public static function occurrences(): string {
		return $GLOBALS['wpdb']->prefix . 'rondo_occurrences';
	}

	/** Runs at each request, because activation hooks miss updates and a network's other sites. */
	public static function install(): void {
		global $wpdb;
		if ( self::VERSION === get_option( self::VERSION_OPTION ) ) {
			return;
		}
		require_once ABSPATH . 'wp-admin/includes/upgrade.php';
		$collate = $wpdb->get_charset_collate();
		dbDelta(
			array(
				'CREATE TABLE ' . self::outbox() . " (
					id bigint unsigned NOT NULL AUTO_INCREMENT,
					method varchar(8) NOT NULL,
					path varchar(191) NOT NULL,
					body longtext NOT NULL,
					entry_id bigint unsigned NOT NULL DEFAULT 0,
					queued bigint NOT NULL,
					due bigint NOT NULL DEFAULT 0,
					refusal text,
					PRIMARY KEY  (id),
					KEY path (path),
					KEY entry_id (entry_id)
				) $collate",
				'CREATE TABLE ' . self::occurrences() . " (
					occurrence varchar(128) NOT NULL,
					stage varchar(16) NOT NULL DEFAULT 'none',
					parent_id bigint unsigned NOT NULL DEFAULT 0,
					entry_id bigint unsigned NOT NULL DEFAULT 0,
					void_before bigint NOT NULL DEFAULT 0,
					PRIMARY KEY  (occurrence),
					KEY parent_id (parent_id),
					KEY entry_id (entry_id)
				) $collate",
			)
		);
		if ( '' === $wpdb->last_error ) {
			update_option( self::VERSION_OPTION, self::VERSION );
		}
	}

	public static function uninstall(): void {
		self::write( 'DROP TABLE IF EXISTS ' . self::outbox() . ', ' . self::occurrences() );
		delete_option( self::VERSION_OPTION );
	}

	/** For a site that is deleted from its network. */
	public static function add_own_tables( array $tables ): array {
		return array_merge( $tables, array( self::outbox(), self::occurrences() ) );
	}

	/** Unlike wpdb, it throws on an error, which must never be taken for "no rows". */
	public static function read( string $sql, ...$values ): array {
		global $wpdb;
		$rows = $wpdb->get_results( $values ? $wpdb->prepare( $sql, $values ) : $sql, ARRAY_A );
		self::check();
		return (array) $rows;
	}

	public static function write( string $sql, ...$values ): void {
		global $wpdb;
		$wpdb->query( $values ? $wpdb->prepare( $sql, $values ) : $sql );
		self::check();
	}

	/** Throws if the last query failed. */
	public static function check(): void {
		if ( '' !== $GLOBALS['wpdb']->last_error ) {
			throw new Failure( __( 'The site\'s database reported an error.', 'rondo' ) );
		}
	}

	/** The database frees the lock when PHP dies, so whoever holds it is known to be running. */
	public static function lock( string $name, int $wait_s ): bool {
		$rows = self::read( 'SELECT GET_LOCK(%s, %d) AS taken', self::lock_name( $name ), $wait_s );
		return '1' === (string) $rows[0]['taken'];
	}

	public static function unlock( string $name ): void {
		self::read( 'SELECT RELEASE_LOCK(%s)', self::lock_name( $name ) );
	}

	/** Locks are shared by all databases of a server. */
	private static function lock_name( string $name ): string {
		return 'rondo-' . md5( DB_NAME . '/' . $GLOBALS['wpdb']->prefix . '/' . $name );
	}
}
