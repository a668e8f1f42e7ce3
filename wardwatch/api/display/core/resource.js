// Something fetched, and fetched again when its version changes.

import { redraw } from "./redraw.js";

const RETRY_MS = 3000;

export class Resource {
  value = null;
  error = null;
  #load;
  #version = null;
  #busy = false;
  #retryAt = 0;

  constructor(load) {
    this.#load = load;
  }

  /** The last value that arrived. Views call this, so only what is on show is ever fetched. */
  at(version) {
    if (version !== this.#version && !this.#busy && Date.now() >= this.#retryAt) {
      this.#fetch(version);
    }
    return this.value;
  }

  async #fetch(version) {
    this.#busy = true;
    try {
      this.value = await this.#load();
      this.#version = version;
      this.error = null;
    } catch (error) {
      this.error = error;
      this.#retryAt = Date.now() + RETRY_MS;
    }
    this.#busy = false;
    redraw();
  }
}
