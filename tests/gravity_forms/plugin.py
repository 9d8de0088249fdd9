"""A stand-in for Gravity Forms' REST API, with the plugin's quirks that Rondo must live with."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote_plus

Json = dict[str, Any]
Reply = tuple[int, Any]
ALL_RIGHTS = frozenset({"edit_forms", "view_entries", "view_entry_notes", "edit_entry_notes"})


@dataclass
class Upload:
    name: str
    content: bytes


@dataclass
class Call:
    method: str
    route: str  # after /wp-json/gf/v2/
    query: dict[str, str]
    credentials: str
    user_agent: str
    inputs: Json = field(default_factory=dict)  # PHP's $_POST and $_FILES, or the JSON body

    @property
    def is_submission(self) -> bool:
        return self.route.endswith("/submissions")

    @property
    def is_search(self) -> bool:
        return "search" in self.query


def error(status: int, code: str, message: str = "") -> Reply:
    return status, {"code": code, "message": message, "data": {"status": status}}


class Plugin:
    def __init__(self, url: str) -> None:
        self.url = url
        self.key, self.secret = "ck_0123", "cs_4567"
        self.scope = "read_write"
        self.rights = ALL_RIGHTS
        # A plain administrator passes every check of rights, but is not told a new entry's id.
        self.tells_entry_id = False
        self.api_on = True
        self.upgrading = False
        self.marks_spam = False
        self.form: Json = {"id": 7, "version": "2.10.2", "is_active": "1", "fields": []}
        self.entries: dict[int, Json] = {}
        self.notes: dict[int, list[str]] = {}
        self.uploads: dict[str, bytes] = {}
        self._last_id = 100

    def add_entry(self, values: Json, created: datetime | None = None, **columns: str) -> Json:
        self._last_id += 1
        self.entries[self._last_id] = {
            "id": str(self._last_id),
            "form_id": "7",
            "date_created": f"{created or datetime.now(UTC):%Y-%m-%d %H:%M:%S}",
            "user_agent": "Mozilla/5.0",
            "currency": "USD",
            "payment_status": None,
            "status": "active",
            **columns,
            **values,
        }
        return self.entries[self._last_id]

    def store_upload(self, upload: Upload) -> str:
        path = f"/wp-content/uploads/gravity_forms/7-ab/{len(self.uploads)}/{upload.name}"
        self.uploads[path] = upload.content
        return self.url + path

    def answer(self, call: Call) -> Reply:
        routes = [
            ("POST", r"forms/(\d+)/submissions", None, self._submit),
            ("GET", r"forms()", "edit_forms", lambda *_: (200, {"7": {"id": "7"}})),
            ("GET", r"forms/(\d+)", "edit_forms", self._form),
            ("GET", r"(?:forms/(\d+)/)?entries", "view_entries", self._search),
            ("GET", r"entries/(\d+)", "view_entries", self._entry),
            ("GET", r"entries/(\d+)/notes", "view_entry_notes", self._notes),
            ("POST", r"entries/(\d+)/notes", "edit_entry_notes", self._note),
        ]
        for method, pattern, right, handler in routes if self.api_on else []:
            if method == call.method and (match := re.fullmatch(pattern, call.route)):
                return self._refuse(call, right) or handler(call, int(match[1] or 0))
        return error(404, "rest_no_route")

    def _refuse(self, call: Call, right: str | None) -> Reply | None:
        key, _, secret = call.credentials.partition(":")
        if key != self.key:  # which makes the caller anonymous
            return error(401, "rest_forbidden") if right else None
        if secret != self.secret:
            return error(401, "gform_rest_authentication_error", "Consumer secret is invalid.")
        if (scope := "read" if call.method == "GET" else "write") not in self.scope:
            message = f"The API key provided does not have {scope} permissions."
            return error(401, "gform_rest_authentication_error", message)
        return error(403, "rest_forbidden") if right and right not in self.rights else None

    def _form(self, call: Call, form: int) -> Reply:
        return (200, self.form) if form == 7 else (500, {"code": "gf_not_found", "data": None})

    def _entry(self, call: Call, entry: int) -> Reply:
        if entry not in self.entries:
            return error(404, "gf_entry_invalid_id")
        return 200, self.entries[entry]

    def _notes(self, call: Call, entry: int) -> Reply:
        notes = self.notes.get(entry, [])
        return 200, {str(number): {"value": text} for number, text in enumerate(notes)} or []

    def _note(self, call: Call, entry: int) -> Reply:
        if entry not in self.entries:
            return error(400, "invalid_entry")
        self.notes.setdefault(entry, []).append(call.inputs["value"])
        return 201, {"entry_id": str(entry)}

    def _search(self, call: Call, form: int) -> Reply:
        search = json.loads(unquote_plus(call.query.get("search", "{}").replace("\\", "")))
        statuses = search.get("status", "active")
        found = [e for e in self.entries.values() if e["status"] in statuses and form in (0, 7)]
        found = [entry for entry in found if entry["date_created"] >= search.get("start_date", "")]
        for rule in search.get("field_filters", []):
            key, value = rule["key"], rule["value"]
            if rule["operator"] == ">":
                found = [entry for entry in found if int(entry[key]) > int(value)]
            elif rule["operator"] == "in":
                found = [entry for entry in found if int(entry[key]) in value]
            else:
                found = [entry for entry in found if entry[key] == value]
        if call.query.get("sorting[direction]") != "ASC":
            found.reverse()
        size = int(call.query.get("paging[page_size]", 10))
        return 200, {"total_count": len(found), "entries": found[:size]}

    def _submit(self, call: Call, form: int) -> Reply:
        if self.upgrading:
            return error(400, "submissions_blocked", "Submissions are currently blocked")
        if form != 7 or self.form["is_active"] != "1" or self.form.get("is_trash") == "1":
            return error(400, "form_not_found")
        values: Json = {}
        messages = {}
        for definition in self.form["fields"]:
            try:
                values |= self._read_field(definition, call.inputs)
            except ValueError as problem:
                messages[str(definition["id"])] = str(problem)
        if messages:
            return 400, {"is_valid": False, "page_number": 1, "validation_messages": messages}
        status = "spam" if self.marks_spam else "active"
        entry = self.add_entry(values, status=status, user_agent=call.user_agent[:250])
        told = {"entry_id": entry["id"]} if self.tells_entry_id else {}
        return 200, {"is_valid": True, "page_number": 0, "is_spam": self.marks_spam, **told}

    def _read_field(self, definition: Json, inputs: Json) -> Json:
        """Validates a field's inputs, and returns them as the entry shows them."""
        if "inputs" in definition and definition["type"] != "email":
            ids = [part["id"] for part in definition["inputs"]]
            return {name: inputs.get("input_" + name.replace(".", "_"), "") for name in ids}
        name = str(definition["id"])
        value = self._read_value(definition, inputs, f"input_{name}")
        if definition.get("isRequired") and not value:
            raise ValueError("This field is <strong>required</strong>.")
        if definition.get("noDuplicates") and any(
            entry.get(name) == value for entry in self.entries.values()
        ):
            raise ValueError(f"This field requires a unique entry and &#039;{value}&#039; is used")
        return {name: value}

    def _read_value(self, definition: Json, inputs: Json, name: str) -> Any:
        value = inputs.get(name, "")
        choices = [choice["text"] for choice in definition.get("choices", [])]
        match definition["type"]:
            case "radio" if value == "gf_other_choice":
                return inputs.get(f"{name}_other", "")
            case "radio" if value and value not in choices:
                raise ValueError("Invalid selection.")
            case "email" if definition.get("emailConfirmEnabled"):
                if inputs.get(f"{name}_2", "") != value:
                    raise ValueError("Your emails do not match.")
            case "list" if choices:
                rows = [value[at : at + len(choices)] for at in range(0, len(value), len(choices))]
                return [dict(zip(choices, row, strict=True)) for row in rows]
            case "number" if definition.get("numberFormat") == "decimal_comma":
                return value.replace(".", "").replace(",", ".")
            case "total":
                price = float(inputs["input_10_2"].removeprefix("$"))
                return f"{price * int(inputs['input_10_3']):g}"
            case "fileupload" if definition.get("multipleFiles"):
                return [self.store_upload(upload) for upload in value]
            case "fileupload":
                return self.store_upload(value) if isinstance(value, Upload) else ""
        return value
