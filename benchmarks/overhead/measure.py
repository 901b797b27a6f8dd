"""One client on one workload, in this process: measure.py CLIENT URL SCRIPT"""

import asyncio
import json
import sys
import time

import clients
import workloads


async def main(client, url, prompt):
    script = json.loads(prompt)
    ask = getattr(clients, client)(url, workloads.make_tools(script["tools"]))
    samples = []
    for _ in range(script["repeats"] + 1):  # the first warms up
        workloads.ran.clear()
        began = time.process_time(), time.perf_counter()
        if script["at_once"] == 1:
            answers = [await ask(prompt, script["stream"])]
        else:
            answers = await asyncio.gather(
                *(ask(prompt, script["stream"]) for _ in range(script["at_once"]))
            )
        samples.append((time.process_time() - began[0], time.perf_counter() - began[1]))
        assert set(answers) == {workloads.WORD * script["chunks"]}, answers[0][:200]
        calls = script["rounds"] * script["calls"] * script["at_once"]
        assert workloads.ran == [script["argument_bytes"]] * calls
    for connection in clients.to_close:
        await connection.close()
    # The peak since exec. ru_maxrss would include the parent's size at the fork.
    with open("/proc/self/status") as status:
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
    print(json.dumps({"samples": samples[1:], "cpu": time.process_time(), "peak": peak}))


asyncio.run(main(*sys.argv[1:]))
