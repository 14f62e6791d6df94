"""One run of the test: starts the workers, makes the faults, ends everything, and prints the figures."""

import signal
import statistics
import threading
import time
import traceback
from collections import Counter
from random import Random

from faults.checks import check_end
from faults.kinds import plan
from faults.system import System, Worker
from support import proctally, wait_for

FAILURES_SHOWN = 20


def in_thread(system, function, *arguments):
    def guarded():
        try:
            function(*arguments)
        except Exception:
            system.record.fail("stuck", traceback.format_exc())

    thread = threading.Thread(target=guarded, daemon=True)
    thread.start()
    return thread


def come_and_go(system, watch, random, done):
    """Runs one worker after another. Under `watch`, half of them rest first, so that no sample is missed."""
    while not done.is_set():
        worker = Worker(system, watch)
        done.wait(random.uniform(0.05, 2.5))
        if watch and random.random() < 0.5:
            worker.rest()
        worker.end()


def notice_restarts(system, done):
    while not done.wait(0.02):
        for watch in system.watches:
            watch.is_up()


def make_faults(system, faults):
    """Begins each fault once its part of the system is free. Returns how many began during another."""
    def make(fault):
        try:
            fault.kind.make(system, fault)
        finally:
            system.locks[fault.kind.part].release()

    threads, overlapping = [], 0
    with open(system.folder / "faults.log", "w", buffering=1) as log:
        for fault in faults:
            time.sleep(fault.pause_s)
            system.locks[fault.kind.part].acquire()
            if "stuck" in system.record.failures:
                system.locks[fault.kind.part].release()
                break
            threads = [thread for thread in threads if thread.is_alive()]
            overlapping += bool(threads)
            print(f"{time.monotonic():.3f} {fault.kind.name}", *fault[2:], file=log)
            threads.append(in_thread(system, make, fault))
    for thread in threads:
        thread.join()
    return overlapping


def shut_down(system, lasting):
    """The last reports cannot get through, so it is `proctally flush` that delivers them."""
    for worker in lasting:
        if worker.watch:
            worker.rest()
        worker.end()
    for worker in lasting:
        reports = system.record.acknowledged[worker.name]
        wait_for(lambda: not worker.watch or reports[-1].state == "exited", f"the end of {worker.name}")
    system.proxy.cut = "drop a request"
    Worker(system).end()
    for watch in system.watches:
        watch.signal_end(signal.SIGTERM)
    system.proxy.cut = None
    proctally("flush", "--state-dir", system.disk.path, "--flush-timeout", "60s")
    wait_for(
        lambda: not any(run["workers"]["running"] for run in system.sink.jobs() if run["job"] != "probe"),
        "the sink to call the silent attempts lost",
    )


def share_of_truth(outcomes, figure):
    truth = sum(outcome.account.last.figures[figure] for outcome in outcomes)
    return sum(outcome.total(figure) for outcome in outcomes) / truth


def print_figures(system, outcomes):
    record, proxy = system.record, system.proxy
    print(f"{sum(map(len, record.acknowledged.values()))} reports of {len(record.newest)} attempts were "
          f"acknowledged; {sum(proxy.cuts_made.values())} pushes were cut, {proxy.statuses[429]} got 429 and "
          f"{proxy.statuses[503]} got 503")
    print(f"{'of their own accounts':24}{'count':>6}{'bytes written':>16}{'own counters':>16}{'CPU':>10}")
    for word, group in sorted(outcomes.items()):
        shares = [share_of_truth(group, figure) for figure in ("io_write_bytes", "app:turns", "cpu_ns")]
        print(f"{word:24}{len(group):6}{shares[0]:16.2%}{shares[1]:16.2%}{shares[2]:10.2%}")


def judge_times(record, check, what, times, limit_s):
    """`times` holds pairs of seconds and a case."""
    if times:
        median_s, (worst_s, case) = statistics.median(seconds for seconds, _ in times), max(times)
        print(f"{what}, {len(times)} times: median {median_s:.3f} s, worst {worst_s:.3f} s ({case})")
    for seconds, case in times:
        if seconds > limit_s:
            record.fail(check, f"{what}: {seconds:.2f} s ({case})")


def run(folder, seed, count, kinds, limit_s):
    """Returns whether every check passed."""
    began, faults = time.monotonic(), plan(Random(seed), count, kinds)
    system, done = System(folder), threading.Event()
    print(f"seed {seed}, {count} faults, {'with' if system.watches[0].traced else 'no'} kernel tracer")
    threads = [in_thread(system, notice_restarts, system, done)]
    lasting = [Worker(system, watch) for watch in system.watches]
    wait_for(lambda: all(watch.is_up() for watch in system.watches), "the first reports")
    lasting += [Worker(system, watch) for watch in (*system.watches, None)]
    for index, watch in enumerate((*system.watches, None)):
        threads.append(in_thread(system, come_and_go, system, watch, Random(f"{seed} {index}"), done))

    overlapping = make_faults(system, faults)
    done.set()
    for thread in threads:
        thread.join()
    in_thread(system, shut_down, system, lasting).join()
    outcomes = check_end(system)

    counts = Counter(fault.kind.name for fault in faults)
    for kind in kinds:
        print(f"{counts[kind.name]:6}  {kind.name}")
    print(f"{overlapping} faults began during another; the test took {time.monotonic() - began:.0f} s")
    print_figures(system, outcomes)
    judge_times(system.record, "slow", "from a recovery to the sink's answer", system.recoveries, limit_s)
    unreported = [
        (each.unreported_s(), each.worker.name)
        for group in outcomes.values()
        for each in group
        if each.worker.agent_killed and not each.disk_was_full
    ]
    judge_times(system.record, "stale", "work that a killed run had not reported", unreported, limit_s)
    for check, messages in system.record.failures.items():
        print(f"FAILED {check}, {len(messages)} times:", *messages[:FAILURES_SHOWN], sep="\n  ")
    return not system.record.failures
