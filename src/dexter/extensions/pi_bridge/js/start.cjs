// In old syntax, so that any Node gets far enough to tell its version.
var setup = JSON.parse(process.argv[2]);
process.argv.length = 1; // or an extension that starts "pi" again would start this file
require("fs").writeSync(setup.questions, JSON.stringify(process.versions.node) + "\n");
var parts = process.versions.node.split(".").map(Number);
if ((parts[0] - setup.oldest[0] || parts[1] - setup.oldest[1]) >= 0) {
  require("./host.mjs").serve(setup);
}
