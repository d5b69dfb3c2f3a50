// pi's RpcClient runs its `cliPath` with Node. Given this file, it gets the `dexter` on PATH.
import { spawn } from "node:child_process";
import { constants } from "node:os";

const dexter = spawn("dexter", process.argv.slice(2), { stdio: "inherit" });
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => dexter.kill(signal));
dexter.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
dexter.on("error", (error) => {
  console.error(`Cannot run dexter (${error.code}); install it, and put it on PATH.`);
  process.exit(1);
});
