<?php
/** The least that shows a page with a form. */

echo '<!doctype html>';
wp_head();
while ( have_posts() ) {
	the_post();
	the_content();
}
wp_footer();
