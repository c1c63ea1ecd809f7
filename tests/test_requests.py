"""A stall names an HTTP request only where that request is known to be at fault."""

import pytest
from support import PROGRAMS

SERVER = PROGRAMS / "requests" / "server.js"

REQUEST_OF_SCENARIO = {
    "sync": "GET /sync/*/ids",
    "async": "GET /async",
    "keepAlive": "GET /async",
    "splitUrl": "GET /sync/orders",
    "longUrl": "GET /sync/...",
    "body": "POST /body",
    "lastChunk": "PUT /body",
    "lateBody": "POST /body",
    "interleavedUrls": "GET /sync/orders",
    "afterAbandonedUrl": "POST /body",
    "pipelined": "GET /sync",
    "unconsumed": "GET /async",
    "pipelinedAsync": None,
    "pipelinedPartly": None,
    "timer": None,
    "response": None,
    "nextTimer": None,
}


@pytest.mark.parametrize("scenario", REQUEST_OF_SCENARIO)
def test_the_request_at_fault(uvtrace, each_node, scenario):
    trace = uvtrace.record(each_node, SERVER, scenario)
    stall = trace.stalls()[0]
    assert (stall["function"], stall["request"]) == ("block", REQUEST_OF_SCENARIO[scenario])
    assert trace.rows("SELECT * FROM diagnoses WHERE request LIKE '%secret%'") == []


def test_requests_can_be_left_off(uvtrace, node):
    stall = uvtrace.record(node, SERVER, "sync", flags=["--without", "requests"]).stalls()[0]
    assert (stall["function"], stall["request"]) == ("block", None)
