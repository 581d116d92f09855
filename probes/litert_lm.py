"""The real LiteRT-LM, as a judge. It runs in a child process, since it may abort.

python -m probes.litert_lm MODEL < REQUEST.json
"""

import json
import math
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

_PROMPT_WORDS = 6


class Verdict(NamedTuple):
    perplexity: float
    tokens: int
    tokens_per_second: float
    """Of scoring, which decodes a token at a time."""
    generated: str


def judge(model, texts, *, max_tokens=None, threads=2):
    """Score each text from its second token on, and continue the start of the first.

    No text gets a prompt or a start token: after a prefill, 0.18.1 scores the next two wrongly.
    """
    request = {"texts": texts, "max_tokens": max_tokens, "threads": threads}
    done = subprocess.run(
        [sys.executable, __file__, str(Path(model).absolute())],
        input=json.dumps(request),
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        raise RuntimeError(f"LiteRT-LM failed on {model}: {done.stderr[-2000:]}")
    return Verdict(*json.loads(done.stdout.splitlines()[-1]))


def _run(model, texts, max_tokens, threads):
    sys.path.pop(0)  # This file has the package's name.
    import litert_lm

    backend = litert_lm.Backend.CPU(thread_count=threads)
    surprise = tokens = seconds = 0
    with litert_lm.Engine(model, backend, max_tokens, cache_dir=":nocache") as engine:
        for text in texts:
            with engine.create_session(apply_prompt_template=False) as session:
                start = time.perf_counter()
                scored = session.run_text_scoring([text], store_token_lengths=True).token_scores[0]
                seconds += time.perf_counter() - start
            surprise, tokens = surprise - sum(scored[1:]), tokens + len(scored) - 1
        with engine.create_session(apply_prompt_template=False, max_output_tokens=16) as session:
            session.run_prefill([" ".join(texts[0].split()[:_PROMPT_WORDS])])
            generated = session.run_decode().texts[0]
    return Verdict(math.exp(surprise / tokens), tokens, tokens / seconds, generated)


if __name__ == "__main__":
    print("\n" + json.dumps(_run(sys.argv[1], **json.load(sys.stdin))))
