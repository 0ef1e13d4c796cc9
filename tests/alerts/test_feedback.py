"""Giving verdicts, by command and over HTTP."""


def verdicts(service):
    return service.sql("SELECT incident_id, verdict FROM offbeat.verdicts ORDER BY 1")


def test_a_verdict_by_command_resolves_once_and_can_be_changed_and_undone(desk, service, receiver, command):
    incident = desk.open()
    desk.after()
    assert command("feedback", incident, "real")[0] == 0
    assert service.incidents("load")[0].ended_at is None
    assert "will no longer alert" in command("feedback", incident, "normal")[1]
    command("feedback", incident, "new-normal")
    desk.after()
    assert (verdicts(service), receiver.statuses) == ([(incident, "new normal")], ["firing", "resolved"])
    command("feedback", incident, "undo")
    assert verdicts(service) == []
    assert "there is no incident 99" in command("feedback", 99, "real")[0]


def test_calling_silence_normal_promises_no_more_than_it_does(desk, command):
    said = command("feedback", desk.open(origin="no data", kind="no data"), "normal")[1]
    assert "will alert again" in said
    assert "`no_data`" in said


def test_verdicts_over_http(desk, service, api):
    incident = desk.open()
    path = f"/api/v1/incidents/{incident}/verdict"
    assert api.put(path, json={"verdict": "normal"}).status_code == 204
    assert api.put(path, json={"verdict": "odd"}).status_code == 422
    assert verdicts(service) == [(incident, "normal")]
    assert api.get(f"/api/v1/incidents/{incident}").json()["ending"] == "called normal"
    assert api.delete(path).status_code == 204
    assert verdicts(service) == []
    assert api.put("/api/v1/incidents/99/verdict", json={"verdict": "real"}).status_code == 404
