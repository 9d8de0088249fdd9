"""Tokens that expire, and the routes that make them."""

from admin.client import Client, serve, sign_in
from harness import wait_for


def test_an_operator_sets_up_a_site_and_its_token_over_http(stack):
    process, operator = serve(stack, "admin")
    operator.call("PATCH", "/v1/sites/acme", {}).json()
    made = operator.call("POST", "/v1/tokens", {"site": "acme"}).json()
    owner = Client(operator.address, made["token"])
    assert (owner.get("/v1/me")["site"], made["expires"]) == ("acme", None)
    owner.call("POST", "/v1/tokens", {"site": "acme"}).problem(403)
    assert made["token"] not in operator.call("GET", "/v1/tokens").text
    operator.call("POST", "/v1/tokens/revoke", {"id": made["id"]}).json()
    owner.call("GET", "/v1/me").problem(401)

    for_a_day = sign_in(stack, process, "--expires", "1d")
    for request in {}, {"expires_in": 10**8}:
        heir = for_a_day.call("POST", "/v1/tokens", request).json()
        assert heir["expires"] == for_a_day.get("/v1/me")["expires"] is not None

    brief = operator.call("POST", "/v1/tokens", {"expires_in": 1}).json()
    wait_for(lambda: Client(operator.address, brief["token"]).status_of("/v1/me") == 401)
    assert brief["id"] not in stack.cli("token", "list").stdout
    assert stack.redis().hexists(stack.key("token"), brief["id"])
    stack.cli("token", "create")
    assert not stack.redis().hexists(stack.key("token"), brief["id"])
    assert "from 1s" in stack.cli("token", "create", "--expires", "0s", status=2).stderr
