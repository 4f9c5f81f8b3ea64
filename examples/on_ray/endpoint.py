"""Serve a model over HTTP with Ray Serve, until Ctrl-C: `python endpoint.py MODEL`.

POST a JSON list of rows, each an object with the model's inputs, to get a list of objects with its outputs. Every node
must see the model. RAY_ADDRESS names the cluster; without one, Ray starts on this machine.
"""

import argparse
import asyncio
import contextlib
import json
import sys
from pathlib import Path

import predictor
import pyarrow as pa
import ray
from pydantic_core import to_json
from ray import serve
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

import ortolan

MOST_BYTES = 16 << 20


class Endpoint:
    def __init__(self, model: Path, cores: int) -> None:
        self.predictor = predictor.Predictor(model, cores)
        # One run has all of the replica's cores, so runs take turns.
        self.turn = asyncio.Lock()

    async def __call__(self, request: Request) -> Response:
        if request.method != "POST":
            return JSONResponse({"error": "use POST"}, 405, {"Allow": "POST"})
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MOST_BYTES:
                return JSONResponse({"error": f"the body must be at most {MOST_BYTES} bytes"}, 413)
        try:
            # Ortolan releases the GIL, so this loop goes on answering Ray's health checks.
            async with self.turn:
                answer = await asyncio.to_thread(self.answer, body)
        except predictor.BadRows as error:
            return JSONResponse({"error": str(error)}, 400)
        return Response(answer, media_type="application/json")

    def answer(self, body: bytearray) -> bytes:
        rows = table_from(body, [port.name for port in self.predictor.inputs])
        results = self.predictor.predict(rows).to_pylist(maps_as_pydicts="strict")
        answer: bytes = to_json(results, inf_nan_mode="null")
        return answer


def table_from(body: bytearray, names: list[str]) -> pa.Table:
    try:
        rows = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise predictor.BadRows(f"the body is not JSON: {error}") from error
    if not isinstance(rows, list) or not rows or not all(isinstance(row, dict) for row in rows):
        raise predictor.BadRows(f"the body must be a list of one or more objects with {names}")
    columns = {}
    for name in names:
        try:
            columns[name] = pa.array([row.get(name) for row in rows])
        except (pa.ArrowException, ValueError, OverflowError) as error:
            raise predictor.BadRows(f"the values of '{name}' do not make a column: {error}") from error
    return pa.table(columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--replicas", type=int, default=2)
    parser.add_argument("--cores", type=int, default=1, help="for each replica")
    parser.add_argument("--host", default="127.0.0.1", help="where the head node listens; there is no authentication")
    parser.add_argument("--port", type=int, default=8000)
    args = parser.parse_args()
    # A wrong model is better refused here than by every replica.
    predictor.Predictor(args.model, args.cores)

    ray.init(runtime_env={"py_modules": [predictor]})
    serve.start(proxy_location="HeadOnly", http_options={"host": args.host, "port": args.port})
    deployment = serve.deployment(Endpoint, num_replicas=args.replicas, ray_actor_options={"num_cpus": args.cores})
    with contextlib.suppress(KeyboardInterrupt):
        serve.run(deployment.bind(args.model.resolve(), args.cores), name="ortolan", blocking=True)
    # Otherwise the replicas would outlive this program.
    serve.delete("ortolan")


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, ortolan.Error) as error:
        sys.exit(f"endpoint.py: {error}")
