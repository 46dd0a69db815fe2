import jsonschema_rs


def test_every_example_works_and_its_answer_is_as_described(client):
    tried = 0
    for path, operations in client.get("/openapi.json").json()["paths"].items():
        if not path.startswith(("/v2", "/invocations", "/ping")):
            continue
        [(method, operation)] = operations.items()
        parameters = operation.get("parameters", [])
        examples = {one["name"]: one["example"] for one in parameters if "example" in one}
        body = None
        if "requestBody" in operation:
            content = operation["requestBody"]["content"]["application/json"]
            jsonschema_rs.validate(content["schema"], body := content["example"])
        response = client.request(method, path.format(**examples), json=body)
        assert response.status_code == 200, response.text
        described = operation["responses"]["200"]["content"]["application/json"]["schema"]
        jsonschema_rs.validate(described, response.json())
        tried += 1
    assert tried == 11
