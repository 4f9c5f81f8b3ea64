import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_text_generation_answers_a_question():
    script = ROOT / "examples/text_generation/generate.py"
    command = [sys.executable, script, ROOT / "build/real/chat", "What is the capital of France?"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Paris" in done.stdout
    assert "tokens per second" in done.stderr
