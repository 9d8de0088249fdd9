"""A real WordPress with the plugin: MariaDB, PHP-FPM and nginx, on loopback."""

import getpass
import json
import os
import secrets
import shutil
import ssl
import subprocess
import urllib.error
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from string import Template
from typing import Any

from harness import free_port, keys, wait_for
from harness.paths import ROOT

HERE = Path(__file__).parent
WORDPRESS = Path(os.environ.get("WORDPRESS_DIR") or "/usr/share/wordpress")
GRAVITY_FORMS = os.environ.get("GRAVITY_FORMS_DIR")
PASSWORD = "correct horse"


class Host:
    def __init__(self, folder: Path, gravity_forms: str | None = None) -> None:
        self.folder = folder
        self.root = folder / "www"
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.certificate, _ = keys.self_signed(folder)
        self._cleanup = ExitStack()
        self._plugins = {"rondo": ROOT / "wordpress"}
        if gravity_forms:
            self._plugins = {"gravityforms": Path(gravity_forms)} | self._plugins

    def start(self) -> None:
        self._lay_out_files()
        self._start_servers()
        self.php(
            """
            require_once ABSPATH . 'wp-admin/includes/upgrade.php';
            wp_install('Acme', 'admin', 'admin@example.com', false, '', $password);
            update_option('permalink_structure', '/%postname%/');
            update_option('timezone_string', 'Europe/Lisbon');
            """,
            before="define('WP_INSTALLING', true);",
            password=PASSWORD,
        )
        for name in self._plugins:
            self.php("activate_plugin($name);", name=f"{name}/{name}.php")

    def _lay_out_files(self) -> None:
        unwanted = shutil.ignore_patterns("wp-content", ".htaccess", "wp-config.php")
        shutil.copytree(WORDPRESS, self.root, ignore=unwanted, ignore_dangling_symlinks=True)
        content = self.root / "wp-content"
        for name in ("plugins", "mu-plugins", "themes/plain"):
            (content / name).mkdir(parents=True)
        for name, source in self._plugins.items():
            shutil.copytree(source, content / "plugins" / name)
        shutil.copy(HERE / "files/probe.php", content / "mu-plugins")
        shutil.copy(HERE / "files/theme.php", content / "themes/plain/index.php")
        (content / "themes/plain/style.css").write_text("/* Theme Name: Plain */")
        names = {"folder": self.folder, "port": self.port, "user": getpass.getuser()}
        for path in (self.root / "wp-config.php", *map(self.folder.joinpath, ["fpm", "nginx"])):
            source = (HERE / "files" / path.name).with_suffix(path.suffix or ".conf")
            path.write_text(Template(source.read_text()).safe_substitute(names))

    def _start_servers(self) -> None:
        folder = self.folder
        database = ["--no-defaults", f"--datadir={folder}/db", f"--user={getpass.getuser()}"]
        database += ["--innodb-log-file-size=4M", "--innodb-flush-log-at-trx-commit=0"]
        (folder / "db/wordpress").mkdir(parents=True)
        alone = ["--skip-networking", "--skip-grant-tables", f"--socket={folder}/db.sock"]
        self._spawn("/usr/sbin/mariadbd", *database, *alone)
        self._spawn(max(Path("/usr/sbin").glob("php-fpm*")), "-FR", "-y", folder / "fpm")
        wait_for(lambda: (folder / "db.sock").exists() and (folder / "fpm.sock").exists())
        self._spawn("/usr/sbin/nginx", "-e", "stderr", "-p", folder, "-c", folder / "nginx")
        wait_for(lambda: (folder / "nginx.pid").exists())

    def _spawn(self, *command: str | Path) -> None:
        with (self.folder / "servers.log").open("a") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder)
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.terminate)

    def request(self, path: str, body: bytes | None = None, **headers: str) -> tuple[int, str]:
        tls = urllib.request.HTTPSHandler(
            context=ssl.create_default_context(cafile=self.certificate)
        )
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)
        try:
            with opener.open(urllib.request.Request(self.url + path, body, headers)) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read().decode()

    def php(self, code: str, before: str = "", **variables: Any) -> Any:
        """Runs a function's body in a request of its own, and returns what that returns."""
        __tracebackhide__ = True
        name = f"run-{secrets.token_hex(8)}.php"
        (self.root / name).write_text(
            f"<?php {before} require 'wp-load.php'; require_once 'wp-admin/includes/admin.php';"
            "echo json_encode((function () { global $wpdb;"
            f"extract(json_decode(file_get_contents('php://input'), true)); {code} }})());"
        )
        status, text = self.request(f"/{name}", json.dumps(variables).encode())
        assert status == 200, f"{text}\n{self.log()[-2000:]}"
        return json.loads(text)

    def log(self) -> str:
        path = self.folder / "php.log"
        return path.read_text() if path.exists() else ""

    def complaints(self) -> list[str]:
        """PHP's warnings about the plugin's files, and its failed queries."""
        lines = self.log().splitlines()
        return [line for line in lines if "plugins/rondo" in line or "Rondo" in line]

    def mail(self) -> list[Any]:
        path = self.folder / "mail"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def close(self) -> None:
        self._cleanup.close()
