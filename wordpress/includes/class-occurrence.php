<?php

namespace Rondo;

defined( 'ABSPATH' ) || exit;

/**
 * The record that makes an occurrence's child once. Gravity Forms has no transactions, so the
 * record notes how far a submission got, in case PHP dies:
 *
 * none      Nothing was saved.
 * started   An entry may exist, perhaps without its values. No feed has run, so it can be deleted.
 * saved     The entry is whole. Its feeds and notifications may have run, so they are not run again.
 * finished  They have run.
 *
 * The record outlives its entry, or deleting a child would let a repeat make it again.
 */
final class Occurrence {

	/** Shorter than Rondo's usual timeout. */
	private const WAIT_S = 20;

	public string $id;
	public string $stage;
	public int $entry_id;

	/** Rondo has been told that requests from before this time made no child, so they no longer may. */
	public int $void_before;

	/** Waits for any other request for the occurrence, and keeps later ones out until close(). */
	public function __construct( string $id ) {
		if ( ! Database::lock( $id, self::WAIT_S ) ) {
			throw new Failure( __( 'Another request is still making this child.', 'rondo' ) );
		}
		Database::write( 'INSERT INTO ' . Database::occurrences() . ' (occurrence) VALUES (%s) ON DUPLICATE KEY UPDATE occurrence = occurrence', $id );
		$row               = Database::read( 'SELECT * FROM ' . Database::occurrences() . ' WHERE occurrence = %s', $id )[0];
		$this->id          = $id;
		$this->stage       = $row['stage'];
		$this->entry_id    = (int) $row['entry_id'];
		$this->void_before = (int) $row['void_before'];
	}

	public function close(): void {
		Database::unlock( $this->id );
	}

	public function reach( string $stage, int $parent_id, int $entry_id = 0 ): void {
		Database::write( 'UPDATE ' . Database::occurrences() . ' SET stage = %s, parent_id = %d, entry_id = %d WHERE occurrence = %s', $stage, $parent_id, $entry_id, $this->id );
		$this->stage    = $stage;
		$this->entry_id = $entry_id;
	}

	public function void_requests_before( int $time_ms ): void {
		Database::write( 'UPDATE ' . Database::occurrences() . ' SET void_before = %s WHERE occurrence = %s', $time_ms, $this->id );
	}

	/** 0 if the entry is no child of this plugin's making. */
	public static function parent_of( int $entry_id ): int {
		return (int) ( Database::read( 'SELECT parent_id FROM ' . Database::occurrences() . ' WHERE entry_id = %d', $entry_id )[0]['parent_id'] ?? 0 );
	}

	public static function count_children( int $parent_id ): int {
		return (int) Database::read( 'SELECT COUNT(*) AS count FROM ' . Database::occurrences() . ' WHERE parent_id = %d AND entry_id > 0', $parent_id )[0]['count'];
	}

	/** Newest first. */
	public static function children_of( int $parent_id, int $limit ): array {
		$rows = Database::read( 'SELECT entry_id FROM ' . Database::occurrences() . ' WHERE parent_id = %d AND entry_id > 0 ORDER BY entry_id DESC LIMIT %d', $parent_id, $limit );
		return array_map( 'intval', array_column( $rows, 'entry_id' ) );
	}
}
