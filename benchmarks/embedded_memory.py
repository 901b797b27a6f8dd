"""Peak memory over sixty questions to the embedded model: python benchmarks/embedded_memory.py"""

import resource
import tempfile
from pathlib import Path

from toolhand import Agent
from toolhand.tools import Files

with tempfile.TemporaryDirectory() as folder:
    agent, right = Agent("local:HuggingFaceTB/SmolLM2-1.7B-Instruct", [Files(folder)]), 0
    for number in range(1, 61):
        code = str(7919 * number)
        Path(folder, f"door{number}.txt").write_text(f"The code is {code}.\n", "utf-8")
        right += code in agent.run(f"Which code is in door{number}.txt?").text.replace(",", "")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(f"{right} of {number} right. Peak {peak:.2f} GB.", flush=True)
