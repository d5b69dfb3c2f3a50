// Drives Dexter with pi's own client, and prints what it saw. Arguments: pi's package and a cliPath.
const [pi, cliPath] = process.argv.slice(2);
const { RpcClient } = await import(`${pi}/dist/modes/rpc/rpc-client.js`);

const client = new RpcClient({ cliPath, provider: "scripted", model: "model" });
const next = (type) => new Promise((heard) => client.onEvent((e) => e.type === type && heard(e)));
const seen = {};
await client.start();

seen.events = (await client.promptAndWait("first")).map((event) => event.type);
seen.answer = await client.getLastAssistantText();

let [reached, settled] = [next("tool_execution_start"), client.waitForIdle()];
seen.prompted = await client.prompt("second");
await reached;
seen.steered = await client.steer("turn left");
await client.bash("touch steered");
await settled;

[reached, settled] = [next("tool_execution_start"), next("agent_settled")];
await client.prompt("third");
await reached;
await client.abort();
seen.aborted = (await settled).aborted;

seen.model = (await client.setModel("scripted-anthropic", "model")).provider;
await client.promptAndWait("fourth");
seen.compaction = await client.compact("keep the turns");

seen.before = await client.getState();
const prompts = await client.getForkMessages();
seen.fork = await client.fork(prompts.find((prompt) => prompt.text === "second").entryId);
await client.promptAndWait("instead");
seen.after = await client.getState();

await client.stop();
console.log(JSON.stringify(seen));
