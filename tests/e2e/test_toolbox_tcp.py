"""The toolbox's scripts about TCP find what tests/workloads/toolbox_tcp.c is known to do."""
from functools import partial

import pytest

import toolbox
from toolbox import MILLISECOND, NOTICE, after_notice, pick, rows, total

run = partial(toolbox.run, program="toolbox_tcp")
CLIENT, SERVER = "127.0.0.1", "127.0.0.2"


def test_accepts(machine):
    output = run(machine, "accepts", "queue")
    ports = output.facts
    assert pick(output.fields(), "port", "peer", "peer_port", "waiting", "backlog") == [
        (ports["four"], CLIENT, ports["first"], 2, 7), (ports["four"], CLIENT, ports["second"], 1, 7),
        (ports["four"], CLIENT, ports["third"], 0, 7), (ports["six"], "::1", ports["fourth"], 0, 7)]
    assert sum(map(total, output.maps["hist_waiting_by_port_backlog"]["entries"])) == 4


def test_tcp_bytes(machine):
    output = run(machine, "tcp_bytes", "talk")
    client = "toolbox_tcp", output.facts["client"], SERVER, output.facts["server"]
    server = "toolbox_tcp", output.facts["server"], CLIENT, output.facts["client"]
    assert {key: row["value"] for key, row in rows(output.maps["sent"]).items()} == {client: 300, server: 5000}
    assert {key: row["value"] for key, row in rows(output.maps["received"]).items()} == {client: 5000, server: 300}


def test_tcp_lives(machine):
    output = run(machine, "tcp_lives", "talk")
    client, server = output.facts["client"], output.facts["server"]
    assert sorted(pick(output.fields(), "incoming", "command", "port", "peer", "peer_port", "sent", "received")) == [
        (False, "toolbox_tcp", client, SERVER, server, 300, 5000),
        (True, "toolbox_tcp", server, CLIENT, client, 5000, 300)]
    assert all(event["lasted"] >= 50 * MILLISECOND for event in output.fields())


def test_tcp_states(guest):
    output = run(guest, "tcp_states", "talk", bystander=False)
    client, server = output.facts["client"], output.facts["server"]
    events = after_notice(output)

    def changes(port, peer_port):
        return [event for event in events if (event["port"], event["peer_port"]) == (port, peer_port)]

    assert pick(changes(client, server)[-4:], "from", "to") == [
        ("SYN_SENT", "ESTABLISHED"), ("ESTABLISHED", "FIN_WAIT1"), ("FIN_WAIT1", "FIN_WAIT2"), ("FIN_WAIT2", "CLOSE")]
    assert changes(client, server)[-3]["after"] >= 50 * MILLISECOND
    assert pick(changes(server, client)[-3:], "peer", "to") == [
        (CLIENT, "CLOSE_WAIT"), (CLIENT, "LAST_ACK"), (CLIENT, "CLOSE")]


def test_retransmits(guest):
    output = run(guest, "retransmits", "lose_data", bystander=False)
    facts = output.facts
    assert [event for event in after_notice(output) if event["port"] == facts["client"]] == [
        {"port": facts["client"], "peer": SERVER, "peer_port": facts["server"], "state": "ESTABLISHED"}
    ] * facts["resent"]
    assert rows(output.maps["count_by_peer"])[SERVER]["value"] == facts["resent"]


def test_retransmits_of_a_handshake(guest):
    output = run(guest, "retransmits", "repeat_handshake", bystander=False)
    assert {"port": output.facts["server"], "peer": "::1", "peer_port": output.facts["client"],
            "state": "SYN_RECV"} in after_notice(output)


def test_drops(guest):
    output = run(guest, "drops", "refusals", bystander=False)
    ports = output.facts
    refusing = (SERVER, ports["deaf"]), ("::1", ports["aloof"])
    events = [event for event in after_notice(output) if (event["to"], event["to_port"]) in refusing]
    assert pick(events, "udp", "from", "from_port", "to", "to_port", "reason") == [
        (False, SERVER, ports["caller"], SERVER, ports["deaf"], "SKB_DROP_REASON_NO_SOCKET"),
        (True, "::1", ports["sender"], "::1", ports["aloof"], "SKB_DROP_REASON_NO_SOCKET")]
    assert events[0]["where"].startswith("tcp_v4_rcv")


def test_round_trips(guest):
    output = run(guest, "round_trips", "one_way", bystander=False)
    assert after_notice(output) == []
    bucket, = rows(output.maps["hist_round_trip_by_peer"])[CLIENT]["buckets"]
    assert bucket["min"] <= output.facts["microseconds"] * 1000 <= bucket["max"]


@pytest.mark.slow
@pytest.mark.parametrize("name, job", [("tcp_states", "talk"), ("retransmits", "lose_data"), ("drops", "refusals"),
                                       ("round_trips", "one_way")])
def test_another_port_and_no_target_leave_nothing_to_show(guest, name, job):
    output = run(guest, name, job, options="-a --param only_port=9", bystander=False)
    assert NOTICE not in str(output.records)
    assert output.events == [] and not any(table["entries"] for table in output.maps.values())
