<?php

namespace Rondo;

defined( 'ABSPATH' ) || exit;

/** The plugin in Gravity Forms' add-on framework: its settings page, and each form's feeds. */
final class Addon extends \GFFeedAddOn {

	protected $_version                  = VERSION;
	protected $_min_gravityforms_version = '2.9';
	protected $_slug                     = 'rondo';
	protected $_path                     = 'rondo/rondo.php';
	protected $_full_path                = FILE;
	protected $_title                    = 'Rondo for Gravity Forms';
	protected $_short_title              = 'Rondo';

	protected $_capabilities_settings_page = 'gravityforms_edit_settings';
	protected $_capabilities_form_settings = 'gravityforms_edit_forms';
	protected $_capabilities_plugin_page   = 'gravityforms_view_entries';
	protected $_capabilities_uninstall     = 'gravityforms_uninstall';

	private static ?self $instance = null;

	/** What the settings page has just verified, for it to save. */
	private array $connection = array();

	public static function get_instance(): self {
		return self::$instance ??= new self();
	}

	public function init(): void {
		parent::init();
		Database::install();
		Children::init();
		Entries::init();
		Actions::init();
		Card::init();
		add_action( 'wp_ajax_rondo_test', array( $this, 'ajax_test' ) );
		add_action( 'wp_ajax_rondo_preview', array( $this, 'ajax_preview' ) );
		add_action( 'gform_pre_delete_feed', array( $this, 'sync_feeds_at_end' ) );
	}

	public function get_menu_icon(): string {
		return 'dashicons-update';
	}

	public function scripts(): array {
		$script = array(
			'handle'  => 'rondo',
			'src'     => $this->get_base_url() . '/assets/admin.js',
			'strings' => array(
				'nonce'   => wp_create_nonce( 'rondo' ),
				'url'     => admin_url( 'admin-ajax.php' ),
				'failed'  => __( 'The site did not answer. Reload the page to see what was done.', 'rondo' ),
				'confirm' => Actions::confirmations() + array( 'uninstall' => __( 'Uninstall? This cannot be undone.', 'rondo' ) ),
				'start'   => __( 'Start a series if', 'rondo' ),
				'run'     => __( 'Submit a child if', 'rondo' ),
			),
		);
		return array_merge( parent::scripts(), array( $script + $this->asset() ) );
	}

	public function styles(): array {
		$style = array(
			'handle' => 'rondo',
			'src'    => $this->get_base_url() . '/assets/admin.css',
		);
		return array_merge( parent::styles(), array( $style + $this->asset() ) );
	}

	private function asset(): array {
		return array(
			'version' => VERSION,
			'enqueue' => array( array( 'admin_page' => array( 'form_settings', 'plugin_settings', 'plugin_page', 'entry_list', 'entry_view' ) ) ),
		);
	}

	public function get_entry_meta( $entry_meta, $form_id ): array {
		return $entry_meta + Entries::meta();
	}

	public function plugin_page(): void {
		Queue::show();
	}

	/** Feeds do nothing here: Entries sends the entry once, and Rondo judges each feed's condition. */
	public function maybe_process_feed( $entry, $form ) {
		return $entry;
	}

	// Connecting.

	public function plugin_settings_fields(): array {
		$fields = array(
			self::html( 'state', array( self::class, 'describe_connection' ) ),
			self::field( 'text', 'url', __( 'Rondo\'s URL', 'rondo' ) ) + ( Connection::may_choose_url() ? array() : array( 'readonly' => 'readonly' ) ),
			self::field( 'text', 'token', __( 'Site token', 'rondo' ), __( 'Once it is saved, leave it blank to keep it.', 'rondo' ) ) + array(
				'input_type'          => 'password',
				'autocomplete'        => 'new-password',
				'validation_callback' => array( $this, 'validate_connection' ),
				'save_callback'       => '__return_empty_string',
			),
			self::html( 'test', sprintf( '<button type="button" class="button" id="rondo-test">%s</button> <span id="rondo-test-result" role="status"></span>', esc_html__( 'Test the connection', 'rondo' ) ) ),
		);
		return array( self::section( __( 'Connection', 'rondo' ), $fields ) );
	}

	public static function describe_connection(): string {
		if ( '' === Connection::site() ) {
			return esc_html__( 'Ask whoever runs Rondo for its URL and a token for this site.', 'rondo' );
		}
		/* translators: 1: the site's name in Rondo, 2: a time zone. */
		return esc_html( sprintf( __( 'Connected as the site %1$s. Schedules use this site\'s time zone, %2$s.', 'rondo' ), Connection::site(), wp_timezone_string() ) );
	}

	public function get_plugin_settings(): array {
		return array( 'url' => Connection::url() );
	}

	public function validate_connection( $field, $token ): void {
		try {
			$this->connection = Connection::verify( (string) $this->get_setting( 'url' ), (string) $token );
		} catch ( Failure $failure ) {
			$field->set_error( esc_html( $failure->getMessage() ) );
		}
	}

	public function update_plugin_settings( $settings ): void {
		Connection::save( $this->connection );
		Feeds::resend();
		$this->sync_feeds();
		Outbox::drain();
	}

	public function ajax_test(): void {
		Actions::answer(
			'gravityforms_edit_settings',
			static function ( array $posted ): string {
				$connection = Connection::verify( $posted['url'] ?? '', trim( $posted['token'] ?? '' ) );
				/* translators: %s: the site's name in Rondo. */
				return esc_html( sprintf( __( 'Rondo knows this token, as the site %s.', 'rondo' ), $connection['site'] ) . ' ' . Connection::destination_advice( $connection ) );
			}
		);
	}

	public function render_uninstall(): void {
		if ( ! $this->current_user_can_uninstall() ) {
			return;
		}
		printf(
			'<form method="post" id="rondo-uninstall" class="gform-settings-panel">%s
			<header class="gform-settings-panel__header"><h4 class="gform-settings-panel__title">%2$s</h4></header>
			<div class="gform-settings-panel__content"><p>%3$s</p>
			<p><input type="checkbox" name="rondo_remove" id="rondo-remove" value="1"> <label for="rondo-remove">%4$s</label></p>
			<button name="uninstall" value="uninstall" class="button red">%2$s</button></div></form>',
			wp_nonce_field( 'uninstall', 'gf_addon_uninstall', true, false ),
			esc_html__( 'Uninstall', 'rondo' ),
			esc_html__( 'This deletes the feeds, the entry meta and the connection from this site. Series go on running in Rondo, unless you tick this:', 'rondo' ),
			esc_html__( 'Also cancel all of this site\'s series, and remove their values and feeds from Rondo', 'rondo' )
		);
	}

	/** Gravity Forms has checked the nonce and the capability. False stops it. */
	public function uninstall(): bool {
		try {
			if ( rgpost( 'rondo_remove' ) ) {
				Actions::remove_site();
			}
			Database::uninstall();
		} catch ( Failure $failure ) {
			printf( '<div class="alert error">%s %s</div>', esc_html__( 'Nothing was uninstalled.', 'rondo' ), esc_html( $failure->getMessage() ) );
			return false;
		}
		Connection::forget();
		Outbox::uninstall();
		Feeds::uninstall();
		parent::uninstall();
		return true;
	}

	// Feeds.

	public function sync_feeds(): void {
		if ( '' === Connection::site() ) {
			return;
		}
		$read = function (): array {
			$feeds = $this->get_feeds();
			// A failed query must not look like feeds that were deleted, which would cancel their series.
			Database::check();
			return array_map( fn( array $feed ): array => $feed + array( 'form' => \GFAPI::get_form( $feed['form_id'] ) ), $feeds );
		};
		try {
			Feeds::sync( $read );
		} catch ( Failure $failure ) {
			error_log( 'Rondo could not compare its feeds: ' . $failure->getMessage() );
		}
	}

	public function sync_feeds_at_end(): void {
		add_action( 'shutdown', array( $this, 'sync_feeds' ) );
	}

	/** It waits for Rondo, so that a refusal shows on the page that follows. */
	public function save_feed_settings( $feed_id, $form_id, $settings ) {
		$feed_id = parent::save_feed_settings( $feed_id, $form_id, $settings );
		$this->sync_feeds();
		Outbox::drain();
		return $feed_id;
	}

	/** Copies of a feed or of its form come this way, and fire no hook. */
	public function insert_feed( $form_id, $is_active, $meta ) {
		$this->sync_feeds_at_end();
		return parent::insert_feed( $form_id, $is_active, $meta );
	}

	/** Older releases of Gravity Forms fire no hook for this. */
	public function update_feed_active( $id, $is_active ) {
		$this->sync_feeds_at_end();
		return parent::update_feed_active( $id, $is_active );
	}

	public function can_create_feed(): bool {
		return '' !== Connection::site();
	}

	public function can_duplicate_feed( $id ): bool {
		return true;
	}

	/** Rondo's conditions see an entry's values, not other add-ons' meta. */
	public function get_feed_settings_entry_meta( $form, $entry_meta = array() ): array {
		return array();
	}

	public function feed_list_columns(): array {
		return array(
			'feedName' => __( 'Name', 'rondo' ),
			'interval' => __( 'Repeats', 'rondo' ),
		);
	}

	public function get_column_value_interval( array $feed ): string {
		/* translators: 1: a number, 2: a unit such as "month(s)". */
		return esc_html( sprintf( __( 'Every %1$s %2$s', 'rondo' ), $feed['meta']['every'] ?? '', self::units()[ $feed['meta']['unit'] ?? '' ] ?? '' ) );
	}

	public function feed_settings_fields(): array {
		$fields   = array_filter( $this->get_current_form()['fields'] ?? array(), fn( $field ): bool => ! $field->displayOnly );
		$names    = array_combine( array_column( $fields, 'id' ), array_map( fn( $field ): string => wp_strip_all_tags( \GFCommon::get_label( $field ) ), $fields ) );
		$optional = array(
			'collapsible'  => true,
			'is_collapsed' => true,
		);
		$general  = array(
			self::field( 'text', 'feedName', __( 'Name', 'rondo' ) ) + array( 'required' => true ),
			self::field( 'text', 'label', __( 'Label', 'rondo' ), __( 'Names the series and its children. Blank: the feed\'s name and the entry\'s number.', 'rondo' ) ) + array( 'class' => 'merge-tag-support mt-position-right mt-hide_all_fields' ),
		);
		return array(
			self::section( __( 'Feed', 'rondo' ), $general, __( 'Changes reach only series that start afterwards. To change running ones, choose "Apply the feed\'s schedule" on their entries.', 'rondo' ) ),
			self::section( __( 'Schedule', 'rondo' ), $this->schedule_fields() ) + array( 'id' => 'rondo-schedule' ),
			self::section( __( 'Take the schedule from the entry', 'rondo' ), self::source_fields( $names ), __( 'A blank answer leaves the schedule above.', 'rondo' ) ) + $optional + array( 'id' => 'sources' ),
			self::section( __( 'Conditions', 'rondo' ), array( self::condition( 'start_condition', __( 'Which entries repeat', 'rondo' ) ), self::condition( 'run_condition', __( 'Which runs are submitted', 'rondo' ) ) ) ),
			self::section( __( 'What children hold', 'rondo' ), self::value_fields( $fields, $names ) ) + $optional + array( 'id' => 'values' ),
		);
	}

	private function schedule_fields(): array {
		$count  = array(
			'input_type' => 'number',
			'min'        => 1,
		);
		$closed = array_map( fn( int $day ): string => $GLOBALS['wp_locale']->get_weekday_abbrev( $GLOBALS['wp_locale']->get_weekday( $day % 7 ) ), array_combine( Feeds::WEEKDAYS, range( 1, 7 ) ) );
		$first  = array(
			''     => __( 'One interval after the submission', 'rondo' ),
			'next' => __( 'On the first matching day and time', 'rondo' ),
		);
		$roll   = array(
			'forward' => __( 'Run on the next open day', 'rondo' ),
			'back'    => __( 'Run on the previous open day', 'rondo' ),
		);
		$missed = array(
			'run_one' => __( 'Submit it once, late', 'rondo' ),
			'skip'    => __( 'Skip it', 'rondo' ),
		);
		return array(
			self::field( 'text', 'every', __( 'Every', 'rondo' ) ) + $count + array(
				'default_value'       => '1',
				'validation_callback' => array( $this, 'validate_schedule' ),
			),
			self::select( 'unit', __( 'Unit', 'rondo' ), self::units() ) + array( 'default_value' => 'month' ),
			self::field( 'text', 'at', __( 'At', 'rondo' ), __( '09:00, or 08:00,20:00. Blank: the time of the submission.', 'rondo' ) ),
			self::field( 'text', 'on', __( 'On', 'rondo' ), __( '1,15; last day; 2nd tue; or mon,thu. Blank: the day of the submission.', 'rondo' ) ),
			self::select( 'first', __( 'First run', 'rondo' ), $first ),
			self::select( 'missed', __( 'A run missed during downtime', 'rondo' ), $missed ),
			self::boxes( 'closed_', __( 'Closed weekdays', 'rondo' ), $closed ),
			self::field( 'text', 'except', __( 'Closed dates', 'rondo' ), __( '2027-12-24, or 2027-12-24..2027-12-31, with commas between them.', 'rondo' ) ),
			self::select( 'roll', __( 'On a closed day', 'rondo' ), $roll ),
			self::field( 'text', 'end_date', __( 'Last date', 'rondo' ) ) + array( 'input_type' => 'date' ),
			self::field( 'text', 'max_successes', __( 'Number of children', 'rondo' ) ) + $count,
			self::html( 'preview', '<div id="rondo-preview" role="status"></div>' ) + array( 'label' => esc_html__( 'For an entry submitted now', 'rondo' ) ),
		);
	}

	private static function source_fields( array $names ): array {
		$sources = array(
			'from_interval'       => __( 'How often, as in "Weekly" or "Every 2 months"', 'rondo' ),
			'from_on'             => __( 'Which days', 'rondo' ),
			'from_at'             => __( 'Time of day', 'rondo' ),
			'from_timezone'       => __( 'Time zone', 'rondo' ),
			'anchor_field'        => __( 'First date', 'rondo' ),
			'from_end_date'       => __( 'Last date', 'rondo' ),
			'max_successes_field' => __( 'Number of children', 'rondo' ),
		);
		return array_map( fn( string $name, string $label ): array => self::select( $name, $label, array( '' => __( 'No field', 'rondo' ) ) + $names ), array_keys( $sources ), $sources );
	}

	private static function value_fields( array $fields, array $names ): array {
		$settings = array(
			self::boxes( '', __( 'Snapshot', 'rondo' ), array( 'snapshot' => __( 'Submit the values as they were at the start, whatever is edited later', 'rondo' ) ) ),
			self::boxes( 'omit_', __( 'Leave out', 'rondo' ), $names ),
			self::html( 'tags', esc_html__( 'A text below replaces the parent\'s value. It may hold Rondo\'s tags, such as {date}, {time}, {month_name}, {number}, {unique_id} and {field:3}.', 'rondo' ) ),
		);
		foreach ( $fields as $field ) {
			if ( in_array( $field->get_input_type(), array( 'text', 'textarea', 'hidden', 'number', 'date', 'time' ), true ) ) {
				$settings[] = self::field( 'text', "override_$field->id", $names[ $field->id ] );
			}
		}
		return $settings;
	}

	/** A schedule that Rondo refuses is not saved. While Rondo is away it is, and waits in the outbox. */
	public function validate_schedule( $field ): void {
		try {
			$schedule = Feeds::schedule( $this->get_posted_settings() );
			self::preview( $schedule );
		} catch ( Failure $failure ) {
			if ( ! isset( $schedule ) || $failure->is_refusal() ) {
				$field->set_error( esc_html( $failure->getMessage() ) );
			}
		}
	}

	public function ajax_preview(): void {
		Actions::answer(
			'gravityforms_edit_forms',
			static function ( array $posted ): string {
				$preview = self::preview( Feeds::schedule( $posted ) );
				$targets = array_map( fn( array $target ): string => trim( "{$target['local']} {$target['remark']}" ), $preview['targets'] );
				return sprintf( '<p><strong>%s</strong></p>', esc_html( $preview['summary'] ) ) . Card::items( $targets ) . Card::items( $preview['warnings'], 'rondo-bad' );
			}
		);
	}

	private static function preview( array $schedule ): array {
		$request = array(
			'schedule' => $schedule + array( 'timezone' => wp_timezone_string() ),
			'count'    => 5,
		);
		return Connection::call( 'POST', 'sites/{site}/preview', $request );
	}

	public static function units(): array {
		return array(
			'minute' => __( 'minute(s)', 'rondo' ),
			'hour'   => __( 'hour(s)', 'rondo' ),
			'day'    => __( 'day(s)', 'rondo' ),
			'week'   => __( 'week(s)', 'rondo' ),
			'month'  => __( 'month(s)', 'rondo' ),
			'year'   => __( 'year(s)', 'rondo' ),
		);
	}

	// The parts of a settings page. The framework takes labels and descriptions as HTML.

	private static function section( string $title, array $fields, string $description = '' ): array {
		return array(
			'title'       => esc_html( $title ),
			'description' => esc_html( $description ),
			'fields'      => $fields,
		);
	}

	private static function field( string $type, string $name, string $label, string $description = '' ): array {
		return compact( 'type', 'name' ) + array_map( 'esc_html', compact( 'label', 'description' ) );
	}

	/** $html is a string, or a function that is called once the settings are saved. */
	private static function html( string $name, $html ): array {
		return compact( 'name', 'html' ) + array( 'type' => 'html' );
	}

	private static function select( string $name, string $label, array $options ): array {
		$choices = array_map( fn( string $value, string $label ): array => compact( 'value', 'label' ), array_keys( $options ), $options );
		return self::field( 'select', $name, $label ) + array( 'choices' => $choices );
	}

	/** Each box is a setting of its own, named by the prefix and its key. */
	private static function boxes( string $prefix, string $label, array $options ): array {
		$box = fn( string $key, string $text ): array => array(
			'name'  => $prefix . $key,
			'label' => esc_html( $text ),
		);
		return self::field( 'checkbox', "{$prefix}boxes", $label ) + array( 'choices' => array_map( $box, array_keys( $options ), $options ) );
	}

	private static function condition( string $name, string $label ): array {
		return self::field( 'conditional_logic', $name, $label ) + array( 'object_type' => $name );
	}
}
