<?php
/**
 * Plugin Name: Rondo for Gravity Forms
 * Description: Submits entries again on a schedule, through a Rondo server.
 * Version: 0.2.0
 * Requires at least: 6.1
 * Requires PHP: 7.4
 * Text Domain: rondo
 * Update URI: false
 */

namespace Rondo;

defined( 'ABSPATH' ) || exit;

const VERSION = '0.2.0';
const FILE    = __FILE__;

require_once __DIR__ . '/includes/class-failure.php';
require_once __DIR__ . '/includes/class-database.php';
require_once __DIR__ . '/includes/class-connection.php';
require_once __DIR__ . '/includes/class-outbox.php';
require_once __DIR__ . '/includes/class-feeds.php';
require_once __DIR__ . '/includes/class-occurrence.php';
require_once __DIR__ . '/includes/class-children.php';
require_once __DIR__ . '/includes/class-entries.php';
require_once __DIR__ . '/includes/class-actions.php';
require_once __DIR__ . '/includes/class-card.php';
require_once __DIR__ . '/includes/class-queue.php';

add_filter( 'wpmu_drop_tables', array( Database::class, 'add_own_tables' ) );
add_action( 'admin_notices', array( Outbox::class, 'show_trouble' ) );
add_action( 'admin_post_rondo_refused', array( Outbox::class, 'handle_refused' ) );
add_action( Outbox::CRON_HOOK, array( Outbox::class, 'drain' ) );

add_action(
	'gform_loaded',
	static function (): void {
		\GFForms::include_feed_addon_framework();
		require_once __DIR__ . '/includes/class-addon.php';
		\GFAddOn::register( Addon::class );
	},
	5
);
