// The websocket: it notices silence, reconnects, and resumes from the last cursor.

import { token } from "./session.js";

const SILENCE_MS = 3000; // the server sends a heartbeat every second
const OPENING_MS = 15_000; // a large snapshot takes a while on a slow network
const RETRY_MS = 1000;
const BAD_CURSOR = 4400;
const REFUSALS = {
  4401: "The token is not valid, or was revoked.",
  4403: "The token may not see this ward.",
};

export function follow(wards, { onFrame, onLost, onRefused }) {
  let cursor = null;

  function connect() {
    const address = new URL("v1/ws", location.href);
    address.protocol = address.protocol.replace("http", "ws");
    for (const ward of wards) address.searchParams.append("ward", ward);
    if (cursor !== null) address.searchParams.set("cursor", cursor);
    const socket = new WebSocket(address, ["wardwatch", `bearer.${token()}`]);
    let watchdog = setTimeout(giveUp, OPENING_MS);
    let caughtUp = false;

    // A dead network closes nothing, so this does not wait for the socket to say that it closed.
    function giveUp({ code } = {}) {
      clearTimeout(watchdog);
      socket.onmessage = socket.onclose = null;
      socket.close();
      if (code in REFUSALS) return onRefused(REFUSALS[code]);
      if (code === BAD_CURSOR) cursor = null;
      onLost();
      setTimeout(connect, RETRY_MS * (0.5 + Math.random()));
    }

    socket.onclose = giveUp;
    socket.onmessage = ({ data }) => {
      const frame = JSON.parse(data);
      onFrame(frame);
      cursor = frame.cursor ?? cursor;
      caughtUp ||= frame.type === "snapshot";
      clearTimeout(watchdog);
      watchdog = setTimeout(giveUp, caughtUp ? SILENCE_MS : OPENING_MS);
    };
  }

  connect();
}
