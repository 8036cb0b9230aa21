// A Jest reporter, and the change to Jest's configuration that adds it to the project's own.
"use strict";
const { Journal, explain, identify, isAssertion, isRunner, selection, watchUnhandled } = require("./journal.cjs");

const STATUSES = { passed: "passed", failed: "failed" };
/** No test is left out for an earlier failure, for what a cache holds, or for what git calls unchanged. */
const EVERY_TEST_ONCE = {
  bail: 0,
  watch: false,
  watchAll: false,
  onlyChanged: false,
  onlyFailures: false,
  lastCommit: false,
  changedSince: undefined,
  changedFilesWithAncestor: false,
};
const only = selection("jest");
let journal = null;
let needsTests = false;

const titlesOf = (test) => [...test.ancestorTitles, test.title];
const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** Jest's own text leaves out the cause of an error, such as that of `fetch failed`. */
function messageOf({ failureMessages, failureDetails }) {
  const error = failureDetails?.[0];
  return error?.message !== undefined && (error.cause || error.errors) ? explain(error) : failureMessages[0];
}

/** Jest puts its own text, with no stack, in the place of an assertion of Node's or Chai's. */
function failedAnAssertion({ failureMessages, failureDetails = [] }) {
  const isRewritten = (error, index) => error?.message === failureMessages[index];
  return failureDetails.length > 0 && failureDetails.every((error, index) => isAssertion(error) || isRewritten(error, index));
}

class Reporter {
  onTestCaseStart({ path }, test) {
    journal.case(identify(path, titlesOf(test)), "running");
  }

  onTestCaseResult({ path }, test) {
    this.record(path, test, new Map(), true); // it may be retried
  }

  onTestResult({ path }, { testResults, testExecError, failureMessage }) {
    const seen = new Map();
    for (const test of testResults) this.record(path, test, seen, false);
    if (!testExecError) return;
    const message = testExecError.message || failureMessage;
    if (testResults.length === 0) journal.loadError(path, message);
    else journal.case(identify(path, []), "failed", message);
  }

  onRunComplete(_, results) {
    const ran = results.numPassedTests + results.numFailedTests + results.numRuntimeErrorTestSuites;
    journal.end(ran === 0);
    journal.release();
    if (needsTests && results.numTotalTestSuites === 0) this.error = new Error("No tests found");
  }

  getLastError() {
    return this.error;
  }

  record(path, test, seen, draft) {
    const status = STATUSES[test.status] || "skipped";
    if (status === "skipped" && only && !only.hasTitles(titlesOf(test))) return;
    const expected = status === "passed" && test.failing;
    const facts = { draft, assertion: failedAnAssertion(test) };
    journal.case(identify(path, titlesOf(test), seen), expected ? "skipped" : status, messageOf(test), facts);
  }
}

function narrowed({ globalConfig, configs, ...rest }) {
  const others = `^(?!(?:${only.files.map(escaped).join("|")})$)`;
  const ignoring = (config) => ({ ...config, testPathIgnorePatterns: [...config.testPathIgnorePatterns, others] });
  const testNamePattern = only.within(globalConfig.testNamePattern);
  const collectCoverage = globalConfig.collectCoverage && !only.namesSingleTests;
  return { ...rest, configs: configs.map(ignoring), globalConfig: { ...globalConfig, testNamePattern, collectCoverage } };
}

Reporter.configuring = (jestConfig) => ({
  __proto__: jestConfig,
  async readConfigs(argv, ...rest) {
    const mine = argv.showConfig || argv.clearCache || argv.listTests ? null : Journal.claim("jest");
    if (!mine) return jestConfig.readConfigs(argv, ...rest);
    journal = mine;
    watchUnhandled();
    const read = await jestConfig.readConfigs(argv, ...rest).catch((error) => {
      journal.loadError(process.cwd(), error.message);
      throw error;
    });
    const { globalConfig, ...others } = only ? narrowed(read) : read;
    const reporters = [[__filename, {}], ...(globalConfig.reporters || [["default", {}]])];
    // Finding no tests, Jest would exit before any reporter hears of it. Ours fails the run in its place.
    const excused = globalConfig.passWithNoTests || globalConfig.findRelatedTests;
    needsTests = !only && !excused;
    const updateSnapshot = globalConfig.updateSnapshot === "new" ? "none" : globalConfig.updateSnapshot;
    const ours = { reporters, updateSnapshot, passWithNoTests: true, ...EVERY_TEST_ONCE };
    return { ...others, globalConfig: Object.freeze({ ...globalConfig, ...ours }) };
  },
});

Reporter.watchWorker = () => isRunner(process.ppid) && watchUnhandled();

module.exports = Reporter;
