"""The plugin on a WordPress network."""

NETWORK = """<?php
define( 'MULTISITE', true );
define( 'SUBDOMAIN_INSTALL', false );
define( 'DOMAIN_CURRENT_SITE', $_SERVER['HTTP_HOST'] );
define( 'PATH_CURRENT_SITE', '/' );
"""


def test_each_site_has_its_own_connection_and_tables_and_no_say_in_the_url(site):
    site.php(
        """
        require_once ABSPATH . 'wp-admin/includes/upgrade.php';
        foreach ($wpdb->tables('ms_global') as $table => $name) { $wpdb->$table = $name; }
        define('WP_INSTALLING_NETWORK', true);
        install_network();
        populate_network(1, $_SERVER['HTTP_HOST'], 'admin@example.com', 'Acme');
        """
    )
    (site.host.root / "network.php").write_text(NETWORK)
    seen = site.php(
        """
        $owner = wp_create_user('owner', 'secret', 'owner@example.com');
        $blog = wpmu_create_blog($_SERVER['HTTP_HOST'], '/shop/', 'Shop', $owner);
        switch_to_blog($blog);
        Rondo\\Database::install();
        $seen = ['site' => Rondo\\Connection::site()];
        foreach (['owner' => $owner, 'network' => 1] as $who => $id) {
            wp_set_current_user($id);
            $seen[$who] = Rondo\\Connection::may_choose_url();
        }
        restore_current_blog();
        $seen['tables'] = $wpdb->get_col('SHOW TABLES LIKE "%rondo_outbox"');
        wp_delete_site($blog);
        return $seen + ['left' => $wpdb->get_col('SHOW TABLES LIKE "%rondo_outbox"')];
        """
    )
    assert seen == {
        "site": "",
        "owner": False,
        "network": True,
        "tables": ["wp_2_rondo_outbox", "wp_rondo_outbox"],
        "left": ["wp_rondo_outbox"],
    }
