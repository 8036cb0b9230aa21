// Loaded by every Node process in the sandbox. It does nothing more until it sees a test runner.
"use strict";
const Module = require("module");

const program = process.argv[1] || "";
const onMainThread = () => require("worker_threads").isMainThread;

if (process.env.BORNEOUT_REPORT && onMainThread()) require("./node.cjs").watchProcess();

if (/\/(\.bin\/vitest|vitest\/vitest\.mjs)$/.test(program) && onMainThread()) require("./vitest.cjs").install();

if (/\/tsx(\/dist\/cli\.mjs)?$/.test(program)) require("./node.cjs").watchSpawns();

// Whatever starts Jest, its core asks this package for the configuration.
const load = Module._load;
Module._load = function (request, parent) {
  const loaded = load.apply(this, arguments);
  const fromCore = request === "jest-config" && /@jest[/+]core/.test(parent?.filename || "");
  return fromCore ? require("./jest.cjs").configuring(loaded) : loaded;
};
