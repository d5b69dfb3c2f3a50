// Asks a server with pi's own library, and prints the reply.
const [library, baseUrl, messages] = process.argv.slice(2);
const { stream } = await import(`${library}/api/pi-messages.js`);
const model = { id: "m", api: "pi-messages", provider: "pi-messages", baseUrl };
const options = {
  apiKey: "k",
  maxTokens: 100,
  reasoning: "medium",
  cacheRetention: "short",
  sessionId: "s",
};
const reply = await stream(model, { messages: JSON.parse(messages) }, options).result();
console.log(JSON.stringify(reply));
