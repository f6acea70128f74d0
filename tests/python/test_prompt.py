"""The prompt of `tablehold sql`, on a terminal."""

import os
import pty
import signal
from contextlib import contextmanager


@contextmanager
def prompt(home):
    """Gives a function that types some keys, and reads until a text has been shown."""
    command, env = os.environ["TABLEHOLD"], {"HOME": str(home), "TERM": "xterm"}
    pid, terminal = pty.fork()
    if pid == 0:
        os.execve(command, [command, "--db", str(home / "db"), "sql"], env)

    def press(keys, *awaited):
        os.write(terminal, keys.encode())
        shown = b""
        for text in awaited:
            while text.encode() not in shown:
                shown += os.read(terminal, 4096)
            shown = shown.partition(text.encode())[2]

    # A prompt that never shows the text is ended, and then the read fails.
    signal.signal(signal.SIGALRM, lambda *_: os.kill(pid, signal.SIGKILL))
    signal.alarm(120)
    try:
        press("", "sql> ")
        yield press
        press("\x04")
        assert os.waitpid(pid, 0)[1] == 0
    finally:
        signal.alarm(0)
        os.close(terminal)


def test_the_prompt_outlives_errors_and_ctrl_c_and_keeps_a_history(tmp_path):
    with prompt(tmp_path) as press:
        press("create table t as\r", "...> ")
        press("select 41 + 1 as n;\r", "Created t with 1 row", "sql> ")
        press("select nope;\rselect 6 * 111;\r", "error:", "666", "sql> ")
        press("begin; delete from t;\r", "Deleted 1 row", "sql*> ")
        press("sel\x03", "sel", "sql*> ")
        press("select 1; select max(value) from range(1000000000000000);\r", "┘")
        press("\x03", "interrupted", "rolled back", "sql> ")
        press("select n * 100 from t;\r", "4200", "sql> ")
    with prompt(tmp_path) as press:
        press("\x1b[A\r", "4200", "sql> ")
