// Writes the events that runners/events.py reads.
"use strict";
const { appendFileSync, existsSync, openSync, readFileSync, unlinkSync, writeFileSync, writeSync } = require("fs");
const path = require("path");

const HOOKS = "/run/borneout/runners";

function lines(file) {
  return existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
}

const ROOT = lines(`${HOOKS}/root`)[0] || "/";
const relative = (file) => path.relative(ROOT, file.startsWith("file:") ? require("url").fileURLToPath(file) : file);
const isRunner = (pid) => existsSync(`${HOOKS}/running/${pid}`);

function belowARunner() {
  for (let pid = process.pid; pid > 0; ) {
    if (isRunner(pid)) return true;
    pid = Number((lines(`/proc/${pid}/status`).find((line) => line.startsWith("PPid:")) || "").slice(5));
  }
  return false;
}

class Journal {
  /** A report for this process, unless a test started it. Until it ends, no runner below gets another. */
  static claim(runner) {
    if (belowARunner()) return null;
    writeFileSync(`${HOOKS}/running/${process.pid}`, "");
    return Journal.open(runner);
  }

  static open(runner) {
    return new Journal(`${HOOKS}/reports/${process.pid}-${Math.random().toString(36).slice(2)}.${runner}`);
  }

  constructor(file) {
    this.descriptor = openSync(file, "a");
  }

  write(event) {
    writeSync(this.descriptor, `${JSON.stringify({ ...event, message: String(event.message || "").slice(0, 1000) })}\n`);
  }

  /** A `draft` is a result that the runner may yet revise. */
  case(test, status, message, { assertion = false, draft = false } = {}) {
    this.write({ event: draft ? "draft" : "case", ...test, status, message, assertion });
  }

  loadError(file, message) {
    this.write({ event: "load_error", file: relative(file), message });
  }

  end(noTests) {
    this.write({ event: noTests ? "no_tests" : "end" });
  }

  release() {
    if (isRunner(process.pid)) unlinkSync(`${HOOKS}/running/${process.pid}`);
  }
}

/** An error as one text, with the error at the start of its chain. A refused connection may have only a code. */
function explain(error) {
  const line = (each) => {
    const text = each?.message === undefined ? String(each) : `${each.name || "Error"}: ${each.message}`;
    return typeof each?.code === "string" && !text.includes(each.code) ? `${text.slice(0, 400)} (${each.code})` : text;
  };
  try {
    let first = error;
    for (let depth = 0; depth < 20; depth++) first = first?.cause ?? first?.errors?.[0] ?? first;
    return first === error ? line(error ?? "") : `${line(error).slice(0, 280)}\nCaused by ${line(first).slice(0, 200)}`;
  } catch {
    return "The error cannot be printed.";
  }
}

/** Node's and Chai's assertions go by their class, and those of Jest's `expect` carry the matcher's result. */
const isAssertion = (error) =>
  error?.name === "AssertionError" || error?.code === "ERR_ASSERTION" || Object.hasOwn(Object(error), "matcherResult");

/** The report is a file of its own, since such an error may come after the runner has ended its report. */
function reportUnhandled(message) {
  const event = JSON.stringify({ event: "unhandled", message: message.slice(0, 1000) });
  appendFileSync(`${HOOKS}/reports/${process.pid}.unhandled`, `${event}\n`);
}

/** Reports what nothing in this process handles, unless `isHandled` says that a test is listening for that event. */
function watchUnhandled(isHandled = () => false) {
  const { emit } = process;
  const reporting = function (event, error) {
    const unhandled = this === process && (event === "unhandledRejection" || event === "uncaughtException");
    if (unhandled && !isHandled(event)) reportUnhandled(explain(error));
    return emit.apply(this, arguments);
  };
  Object.defineProperty(process, "emit", { value: reporting, writable: true, configurable: true });
}

/** A test's id, file and name. With `seen`, a repeated id gets an ordinal. With no titles, the file as a whole. */
function identify(file, titles, seen = new Map()) {
  const id = [relative(file), ...titles].join("::");
  seen.set(id, (seen.get(id) || 0) + 1);
  return { id: seen.get(id) > 1 ? `${id} #${seen.get(id)}` : id, file: relative(file), name: titles.at(-1) || "" };
}

/** What to run, or null for everything. */
function selection(runner) {
  const [pattern, ...files] = lines(`${HOOKS}/only/${runner}`);
  if (files.length === 0) return null;
  return {
    files: files.map((file) => path.join(ROOT, file)),
    namesSingleTests: Boolean(pattern),
    /** Narrows the command's own pattern, and never widens it. */
    within: (theirs) => (pattern ? `^(?=[^]*(?:${theirs || ""}))(?:${pattern})` : theirs),
    hasTitles: (titles) => new RegExp(pattern).test(titles.join(" ")),
  };
}

module.exports = { HOOKS, Journal, explain, identify, isAssertion, isRunner, reportUnhandled, selection, watchUnhandled };
