<?php
/** Lets tests read the site's mail, and have PHP die or stall once while it makes a child. */

add_filter( 'https_local_ssl_verify', '__return_false' );

add_filter(
	'pre_wp_mail',
	static fn( $result, array $mail ): bool => (bool) file_put_contents( dirname( ABSPATH ) . '/mail', wp_json_encode( $mail ) . "\n", FILE_APPEND ),
	10,
	2
);

$probe = is_blog_installed() ? get_option( 'probe' ) : false;
if ( $probe && isset( $_POST['rondo_occurrence'] ) ) {
	add_filter(
		$probe['hook'],
		static function ( $value ) use ( $probe ) {
			if ( delete_option( 'probe' ) ) {
				$probe['dies'] ? posix_kill( getmypid(), 9 ) : sleep( 2 );
			}
			return $value;
		}
	);
}

// Another add-on, whose feeds run in the background, as those of Webhooks do.
add_action(
	'gform_loaded',
	static function (): void {
		GFForms::include_feed_addon_framework();
		new class() extends GFFeedAddOn {
			protected $_slug                  = 'probe';
			protected $_version               = '1';
			protected $_async_feed_processing = true;

			public function process_feed( $feed, $entry, $form ) {
				gform_update_meta( $entry['id'], 'probe_saw', $entry['resubmission_progress'] );
			}
		};
	}
);
