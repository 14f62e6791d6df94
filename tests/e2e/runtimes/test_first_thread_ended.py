"""Once a process's first thread has ended, /proc shows its memory and its root only under other threads."""

import os
import shutil
from pathlib import Path

from library_support import finish, follow, needs_namespaces, own_shm, python, started
from support import wait_for
from workers import state_of

# For `python`, after a script that defines work().
LEAVE_TO_A_THREAD = """
    import ctypes, threading
    def serve():
        work()
        print("ready", flush=True)
        sys.stdin.read()
        os._exit(0)
    threading.Thread(target=serve).start()
    ctypes.CDLL(None).pthread_exit(None)
"""


def without_first_thread(spawn, *command):
    process = started(spawn, *command)
    wait_for(lambda: state_of(process.pid) == "Z")
    return process


@needs_namespaces
def test_a_containers_shared_file_is_found(spawn, watch):
    script = 'def work(): p.Gauge("depth").set(7)'
    worker = without_first_thread(spawn, *own_shm(*python(script, LEAVE_TO_A_THREAD)))
    follow(watch, worker).wait(lambda report: report["gauges"].get("app:depth") == 7)
    finish(worker)


def test_an_embedded_jvm_is_read_and_attached_to(spawn, watch):
    library = Path(shutil.which("java")).resolve().parents[1] / "lib/server/libjvm.so"
    script = f"""
        import struct
        def work():
            jni_1_8, no_options = 0x10008, (0, 0, False)
            arguments = ctypes.create_string_buffer(struct.pack("iiP?", jni_1_8, *no_options))
            vm, environment = (ctypes.byref(ctypes.c_void_p()) for _ in range(2))
            assert ctypes.CDLL({str(library)!r}).JNI_CreateJavaVM(vm, environment, arguments) == 0"""
    jvm = without_first_thread(spawn, *python(script, LEAVE_TO_A_THREAD))
    agent = follow(watch, jvm)
    agent.wait(lambda report: 'heap_used_bytes{runtime="jvm"}' in report["gauges"])
    agent.stop()

    follow(watch, jvm, "--probe", "jvm")
    thread = os.listdir(f"/proc/{jvm.pid}/task")[1]
    wait_for(lambda: "/proctally/jvm.so" in Path(f"/proc/{thread}/maps").read_text())
    finish(jvm)
