import threading
import time

import pytest


@pytest.fixture
def serve(extra, tmp_path, monkeypatch):
    """Start a studio in the test's own folder. Returns its link."""
    server, running = extra("uvicorn") and extra("trackkit.studio.server"), []
    monkeypatch.chdir(tmp_path)

    def start(*arguments, **options):
        studio = server.Studio(server.Session.open(*arguments, **options))
        running.append((studio, threading.Thread(target=studio.serve_forever)))
        running[-1][1].start()
        while not studio.started and running[-1][1].is_alive():
            time.sleep(0.01)
        return studio.link

    yield start
    for studio, thread in running:
        studio.should_exit = True
        thread.join()
