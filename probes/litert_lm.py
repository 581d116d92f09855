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


class Verdict(NamedTuple):
    perplexity: float
    tokens: int
    tokens_per_second: float
    """Of scoring, which decodes a token at a time."""
    generated: str


def judge(model, texts, *, max_tokens=None, threads=2):
    """Score texts, each a pair of a prompt and its continuation, and continue the first prompt."""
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
        for prompt, rest in texts:
            with engine.create_session(apply_prompt_template=False) as session:
                if prompt:
                    session.run_prefill([prompt])
                start = time.perf_counter()
                scored = session.run_text_scoring([rest], store_token_lengths=True)
                seconds += time.perf_counter() - start
            surprise, tokens = surprise - scored.scores[0], tokens + scored.token_lengths[0]
        with engine.create_session(apply_prompt_template=False, max_output_tokens=16) as session:
            session.run_prefill([texts[0][0]])
            generated = session.run_decode().texts[0]
    return Verdict(math.exp(surprise / tokens), tokens, tokens / seconds, generated)


if __name__ == "__main__":
    print("\n" + json.dumps(_run(sys.argv[1], **json.load(sys.stdin))))
