// A Vitest reporter, and the arguments that add it. It reads the task tree, which versions 1 to 4 have in common.
"use strict";
const { Journal, explain, identify, isAssertion, reportUnhandled, selection } = require("./journal.cjs");

const STATUSES = { pass: "passed", fail: "failed", skip: "skipped", todo: "skipped", run: "running" };
// Vitest may evaluate this file a second time to load the reporter.
const JOURNAL = Symbol.for("borneout.journal");
const only = selection("vitest");

const firstError = (task) => explain(task.result?.errors?.[0]);
/** A snapshot's mismatch has a `diff`. An error's class arrives as a text, and `expect.extend` has one of its own. */
const isExpectation = (error) => isAssertion(error) || Boolean(error?.diff) || /JestExtendError/.test(error?.constructor);
const failedAnAssertion = (task) => Boolean(task.result?.errors?.length) && task.result.errors.every(isExpectation);

function* testsOf(suite, titles = []) {
  for (const task of suite.tasks || []) {
    if (task.type === "suite") yield* testsOf(task, [...titles, task.name]);
    else yield [task, [...titles, task.name]];
  }
}

/** The error of a hook around the test, which Vitest records on the suite alone. */
function hookError(task) {
  for (let suite = task.suite; suite; suite = suite.suite) if (firstError(suite)) return firstError(suite);
  return firstError(task.file);
}

class Reporter {
  journal = process[JOURNAL];
  known = new Map();
  /** The tests that were meant to run. Vitest later marks those behind a broken hook as skipped. */
  due = new Set();

  onInit(vitest) {
    for (const { config } of [vitest, ...(vitest.projects || [])]) {
      // No test is left out for an earlier failure, or for what git calls unchanged.
      Object.assign(config, { bail: 0, changed: false });
      if (config.snapshotOptions?.updateSnapshot === "new") config.snapshotOptions.updateSnapshot = "none";
    }
    if (!only) return;
    vitest.config.passWithNoTests = true;
    for (const { config } of [vitest, ...vitest.projects]) {
      const pattern = only.within(config.testNamePattern?.source);
      if (pattern) config.testNamePattern = new RegExp(pattern, config.testNamePattern?.flags);
    }
    const finder = vitest.specifications; // from version 3
    const find = finder?.getRelevantTestSpecifications?.bind(finder);
    const wanted = (specification) => only.files.includes(specification.moduleId);
    if (find) finder.getRelevantTestSpecifications = async (...filters) => (await find(...filters)).filter(wanted);
  }

  onCollected(files = []) {
    for (const file of files) {
      const seen = new Map();
      for (const [task, titles] of testsOf(file)) {
        const test = identify(file.filepath, titles, seen);
        if (this.known.has(task.id) || (only && task.mode === "skip" && !only.hasTitles(titles))) continue;
        this.known.set(task.id, test);
        if (task.mode === "run") this.due.add(task.id);
        this.journal.case(test, "unrun");
      }
    }
  }

  onTaskUpdate(packs) {
    for (const [id, result] of packs) {
      const status = STATUSES[result?.state];
      const facts = { draft: true, assertion: failedAnAssertion({ result }) };
      if (status && this.known.has(id)) this.journal.case(this.known.get(id), status, firstError({ result }), facts);
    }
  }

  onFinished(files = [], errors = []) {
    if (this.finished) return;
    this.finished = true;
    this.onCollected(files);
    for (const file of files) this.finishFile(file);
    for (const error of errors) {
      reportUnhandled(explain(error));
      if (error.VITEST_TEST_PATH) this.journal.case(identify(error.VITEST_TEST_PATH, []), "failed", error.message);
    }
    const ran = (file) => file.result?.state === "fail" || [...testsOf(file)].some(([task]) => task.mode === "run");
    this.journal.end(errors.length === 0 && !files.some(ran));
  }

  finishFile(file) {
    const tests = [...testsOf(file)];
    if (tests.length === 0 && file.result?.state === "fail") this.journal.loadError(file.filepath, firstError(file));
    for (const [task] of tests.filter(([task]) => this.known.has(task.id))) {
      let status = STATUSES[task.result?.state] || (task.mode === "run" ? "unrun" : "skipped");
      if (status === "passed" && task.fails) status = "skipped";
      if (hookError(task) && this.due.has(task.id)) status = "failed";
      const message = firstError(task) || hookError(task) || task.result?.note;
      this.journal.case(this.known.get(task.id), status, message, { assertion: failedAnAssertion(task) && !hookError(task) });
    }
  }

  onTestModuleCollected(module) {
    this.onCollected([module.task]);
  }

  onTestRunEnd(modules, errors) {
    this.onFinished(modules.map((module) => module.task), errors);
  }
}

Reporter.install = () => {
  const words = process.argv.slice(2);
  if (["list", "init", "bench"].includes(words[0]) || words.some((word) => /^(-v|-h|--version|--help)$/.test(word))) return;
  process[JOURNAL] = Journal.claim("vitest");
  if (!process[JOURNAL]) return;
  const theirs = words.some((word) => word.startsWith("--reporter")) ? [] : ["--reporter=default"];
  const once = words.includes("--run") ? [] : ["--run"];
  const uncovered = only?.namesSingleTests ? ["--coverage.enabled=false"] : [];
  if (uncovered.length) process.argv = process.argv.filter((word) => !/^--coverage(\.enabled)?(=\w+)?$/.test(word));
  const end = words.includes("--") ? process.argv.indexOf("--") : process.argv.length;
  process.argv.splice(end, 0, ...once, ...uncovered, ...theirs, `--reporter=${__filename}`);
};

module.exports = Reporter;
