"""HTTPS on the API's listener."""

import ssl

from admin.client import Client, Reply
from harness import keys, wait_for


def test_the_api_speaks_tls_and_keeps_its_limits(stack, tmp_path):
    certificate, key = keys.self_signed(tmp_path)
    service = stack.run(roles="admin", tls_cert_file=certificate, tls_key_file=key)
    plain = Client(service.wait_for_log(r"at https://(\S+)/")[1])
    token = stack.cli("token", "create").stdout.strip()
    context = ssl.create_default_context(cafile=certificate)

    def post(body):
        head = f"POST /v1/verdicts HTTP/1.1\r\nHost: rondo\r\nAuthorization: Bearer {token}\r\n"
        with context.wrap_socket(plain.connect(), server_hostname="127.0.0.1") as connection:
            connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
            return Reply.receive(connection)

    wait_for(lambda: post("{}").status == 200)
    assert post("{}" + " " * 500_000).json()["receipts"] == []
    assert "8192 KiB" in post(" " * 9_000_000).problem(413)
    assert "use https://" in plain.call("GET", "/").problem(400)


def test_a_key_that_does_not_fit_is_named(stack, tmp_path):
    (tmp_path / "other").mkdir()
    certificate, _ = keys.self_signed(tmp_path)
    _, key = keys.self_signed(tmp_path / "other")
    service = stack.run(roles="admin", tls_cert_file=certificate, tls_key_file=key)
    assert service.wait() == 1
    assert "must be a matching pair" in service.log
