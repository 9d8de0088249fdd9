"""/openapi.json says enough to generate a client and a receiver from."""

import json

import jsonschema_rs
import pytest

from admin.client import serve
from harness import events


def test_it_has_descriptions_required_fields_and_the_webhooks_payload(stack, receiver):
    _, operator = serve(stack)
    document = operator.get("/openapi.json")
    schemas = document["components"]["schemas"]
    assert schemas["Event"]["properties"]["id"]["description"].startswith("Unique within the site")
    assert schemas["Problem"]["description"] == "RFC 9457 problem details."
    assert schemas["Entry"]["required"] == ["entry"]
    assert {"status", "detail"} <= set(schemas["Problem"]["required"])
    assert "Notification" in str(document["webhooks"]["notification"])
    kinds = set(schemas["Action"]["properties"]["kind"]["enum"]) - {"unspecified"}
    assert kinds <= {path.rpartition("{entry}/")[2] for path in document["paths"]}

    operator.send(events.feed_saved(), events.entry_submitted())
    [request] = receiver.wait()
    weekly = {"schedule": {"every": 1, "unit": "week"}}
    assert operator.change("POST", "/v1/series/acme/7/3/101/reschedule", weekly)["done"] == 1
    post = document["webhooks"]["submission.due"]["post"]
    schema = post["requestBody"]["content"]["application/json"]["schema"] | {
        "components": document["components"]
    }
    body = json.loads(request.body)
    jsonschema_rs.validate(schema, body)
    del body["data"]["occurrence"]
    with pytest.raises(jsonschema_rs.ValidationError):
        jsonschema_rs.validate(schema, body)
