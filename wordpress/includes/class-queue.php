<?php

namespace Rondo;

defined( 'ABSPATH' ) || exit;

/** The page Forms, Rondo: the workers' health, and the site's series in the order in which they are due. */
final class Queue {

	public static function show(): void {
		$query = array_filter( array_map( 'sanitize_text_field', wp_array_slice_assoc( wp_unslash( $_GET ), array( 'form', 'status', 'open_issue', 'unsent', 'search', 'cursor' ) ) ), 'strlen' );
		$forms = array_column( \GFFormsModel::get_forms(), 'title', 'id' );
		try {
			$overview = Connection::call( 'GET', 'overview' );
			$html     = self::health( $overview ) . self::filters( $query, $forms ) . self::table( $query, $forms ) . self::rejections( $overview['rejections'] );
		} catch ( Failure $failure ) {
			$html = Card::items( array( $failure->getMessage() ), 'rondo-bad' );
		}
		// Each piece has escaped its own texts.
		echo "<div id=\"rondo-queue\">$html</div>";
	}

	private static function health( array $overview ): string {
		$counts = array();
		foreach ( Card::statuses() as $status => $name ) {
			$counts[] = "$name: " . number_format_i18n( $overview['counts'][ $status ] );
		}
		/* translators: %s: a date and time. */
		$last = $overview['heartbeat'] ? sprintf( esc_html__( 'The workers last looked for due runs on %s.', 'rondo' ), Card::time( $overview['heartbeat'] ) ) : '';
		return sprintf(
			'<div class="rondo-health">%s<p>%s</p><p>%s</p></div>',
			$overview['healthy'] ? Card::items( array( __( 'Rondo is working.', 'rondo' ) ), 'rondo-good' ) : Card::items( $overview['problems'], 'rondo-bad' ),
			$last,
			esc_html( implode( ' · ', $counts ) )
		);
	}

	private static function filters( array $query, array $forms ): string {
		return sprintf(
			'<form class="rondo-filters"><input type="hidden" name="page" value="rondo">%s%s
			<input type="search" name="search" value="%s" placeholder="%4$s" aria-label="%4$s">
			<label><input type="checkbox" name="open_issue" value="true" %5$s> %6$s</label>
			<label><input type="checkbox" name="unsent" value="true" %7$s> %8$s</label>
			<button class="button">%9$s</button></form>',
			self::select( 'form', __( 'All forms', 'rondo' ), $forms, $query ),
			self::select( 'status', __( 'All statuses', 'rondo' ), Card::statuses(), $query ),
			esc_attr( $query['search'] ?? '' ),
			esc_attr__( 'Label or entry', 'rondo' ),
			checked( isset( $query['open_issue'] ), true, false ),
			esc_html__( 'With an issue', 'rondo' ),
			checked( isset( $query['unsent'] ), true, false ),
			esc_html__( 'With unsent runs', 'rondo' ),
			esc_html__( 'Filter', 'rondo' )
		);
	}

	private static function select( string $name, string $all, array $options, array $query ): string {
		$html = Card::options( array( '' => $all ) + $options, $query[ $name ] ?? '' );
		return sprintf( '<select name="%s" aria-label="%s">%s</select>', esc_attr( $name ), esc_attr( $all ), $html );
	}

	private static function table( array $query, array $forms ): string {
		$page = Connection::call( 'GET', 'series', $query );
		$rows = '';
		foreach ( $page['series'] as $series ) {
			list( , $form_id, , $entry_id ) = explode( '/', $series['series'] );

			$entry = \GFAPI::get_entry( (int) $entry_id );
			$label = is_wp_error( $entry ) ? esc_html( $series['label'] ) : sprintf( '<a href="%s">%s</a>', esc_url( Entries::url( (int) $form_id, (int) $entry_id ) ), esc_html( Entries::label( $series, $entry ) ) );
			$cells = array( $label, esc_html( $forms[ $form_id ] ?? $form_id ), esc_html( "#$entry_id" ), Card::status( $series['status'] ), Card::time( $series['target'] ), esc_html( $series['progress'] ), Card::issue( $series ) );
			$rows .= '<tr><td>' . implode( '</td><td>', $cells ) . '</td></tr>';
		}
		$heads = array( __( 'Series', 'rondo' ), __( 'Form', 'rondo' ), __( 'Parent', 'rondo' ), __( 'Status', 'rondo' ), __( 'Next run', 'rondo' ), __( 'Progress', 'rondo' ), __( 'Issue', 'rondo' ) );
		return sprintf(
			'<table class="widefat striped"><thead><tr><th>%s</th></tr></thead><tbody>%s</tbody></table>%s',
			implode( '</th><th>', array_map( 'esc_html', $heads ) ),
			$rows ? $rows : sprintf( '<tr><td colspan="7">%s</td></tr>', esc_html__( 'No series on this page.', 'rondo' ) ),
			'' === $page['cursor'] ? '' : sprintf( '<p><a class="button" href="%s">%s</a></p>', esc_url( add_query_arg( 'cursor', rawurlencode( $page['cursor'] ) ) ), esc_html__( 'Next page', 'rondo' ) )
		);
	}

	/** Such as an entry whose answer could not be read as a schedule, and which so started no series. */
	private static function rejections( array $rejections ): string {
		$html = '';
		foreach ( $rejections as $rejection ) {
			$entry = $rejection['entry'] ? sprintf( '<a href="%s">#%s</a>', esc_url( Entries::url( (int) $rejection['form'], (int) $rejection['entry'] ) ), esc_html( $rejection['entry'] ) ) : '';
			$html .= sprintf( '<li>%s %s: %s</li>', Card::time( $rejection['time'] ), $entry, esc_html( $rejection['cause'] ) );
		}
		return $html ? sprintf( '<h3>%s</h3><ul>%s</ul>', esc_html__( 'What Rondo lately refused', 'rondo' ), $html ) : '';
	}
}
