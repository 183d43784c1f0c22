// Acts on a daemon's commands with no Python: npm ci && node subscribe.mjs tcp://127.0.0.1:5556
import { Subscriber } from "zeromq";

const socket = new Subscriber();
socket.connect(process.argv[2]);
socket.subscribe("final", "status");

for await (const [, json] of socket) {
  const { type, intent, slots, state } = JSON.parse(json);
  if (type === "final" && intent === "switchLight") {
    console.log(`${slots.room ?? "this room"}: light ${slots.state}`);
  } else if (state === "stopped") {
    break;
  }
}
socket.close();
