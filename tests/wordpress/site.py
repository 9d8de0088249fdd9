"""A WordPress and the Rondo that it is connected to, as the site acme."""

from typing import Any

from harness import Process, Stack, free_port, wait_for
from wordpress.host import Host


class Site:
    def __init__(self, host: Host, stack: Stack) -> None:
        self.host, self.stack, self.php = host, stack, host.php
        # A look-up that waited for the site to settle would outlast every test.
        stack.settings |= {"backoff": "100ms", "settle": "1h", "listen": f"127.0.0.1:{free_port()}"}
        self.rondo: Process = stack.run()
        host.start()
        self.token = stack.cli("token", "create", "--site", "acme").stdout.strip()

    def reset(self) -> None:
        if not self.rondo.running:
            self.rondo = self.stack.run()
        (self.host.folder / "php.log").unlink(missing_ok=True)
        self.php("Rondo\\Database::install();")
        wait_for(lambda: self.connect(self.rondo.url, self.token) == "acme")

    def connect(self, url: str, token: str) -> str:
        """Returns the site's name, or why it failed."""
        answer: str = self.php(
            r"""
            try {
                Rondo\Connection::save(Rondo\Connection::verify($url, $token));
                return Rondo\Connection::site();
            } catch (Rondo\Failure $failure) {
                return $failure->getMessage();
            }
            """,
            url=url,
            token=token,
        )
        return answer

    def outbox(self) -> list[Any]:
        """The changes that wait in it."""
        sql = "SELECT * FROM wp_rondo_outbox WHERE method <> 'GET' ORDER BY id"
        return list(self.php("return $wpdb->get_results($sql);", sql=sql))

    def notices(self) -> str:
        """As an administrator sees them."""
        code = "wp_set_current_user(1); ob_start(); Rondo\\Outbox::show_trouble();"
        return str(self.php(code + "return ob_get_clean();"))

    def sweep(self) -> None:
        """Brings the sweep forward, at which Rondo also asks the site to drain its outbox."""
        meta = self.stack.key("form/acme").replace("form/acme", "meta")
        self.stack.redis().hset(meta, "sweep_ms", "1")
