// The way to the Python side, which answers one question at a time. To cancel is to end it and start another.

/**
 * @typedef {{send: (question: string) => void, close: () => void}} Line
 * @typedef {(text: string) => void} Hear
 * @typedef {{loading?: number, progress?: ?number, answer?: any, refusal?: any, failure?: string,
 *   isFatal?: true}} Reply
 */

/** The engine's no, in words for the user. */
export class Refusal extends Error {
  /** @param {import("./types.js").Mistake} mistake */
  constructor(mistake) {
    super(mistake.text);
    this.mistake = mistake;
  }
}

export class Cancelled extends Error {}

const PATIENCE = 1000; // milliseconds at least, before a run that is no longer wanted is cancelled
const LONG = ["run", "play", "compare"];

/** @param {Hear} hear @param {Hear} lose Is told why the line is lost. @returns {Line} */
function socketLine(hear, lose) {
  const socket = new WebSocket(new URL("engine", location.origin.replace("http", "ws"))),
    opened = new Promise((resolve) => (socket.onopen = resolve));
  socket.onmessage = ({ data }) => hear(data);
  socket.onclose = () => lose("The playground's server does not answer. Start `rabbitsim playground` again");
  return {
    send: (question) => opened.then(() => socket.send(question)),
    close: () => Object.assign(socket, { onclose: null, onmessage: null }).close(),
  };
}

/** @param {Hear} hear @param {Hear} lose @param {object} downloads @returns {Line} */
function workerLine(hear, lose, downloads) {
  const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  worker.onmessage = ({ data }) => hear(data);
  worker.onerror = () => lose("The simulator could not be started in this browser");
  worker.postMessage(downloads);
  return {
    send: (question) => worker.postMessage(question),
    close: () => Object.assign(worker, { onmessage: null }).terminate(),
  };
}

export class Engine {
  /** @type {Line | undefined} */ #line;
  /** @type {{ask: string, json: string, resolve: (answer: any) => void, reject: (error: Error) => void}[]} */
  #questions = [];
  #askedAt = 0;
  #isWarm = false; // whether this line has answered yet
  #startTook = 0;

  /**
   * @param {?object} downloads Of an exported site.
   * @param {(doing: string, share: ?number) => void} tell What it is busy with: "", "start", or a question.
   */
  constructor(downloads, tell) {
    this.downloads = downloads;
    this.tell = tell;
  }

  /** @param {string} ask @param {object} about @returns {Promise<any>} */
  ask(ask, about) {
    return new Promise((resolve, reject) => {
      if (this.#questions.push({ ask, json: JSON.stringify({ ask, ...about }), resolve, reject }) === 1) this.#next();
    });
  }

  /** @param {Error} error What the question in hand gets for an answer. */
  cancel(error = new Cancelled()) {
    this.#line?.close();
    this.#line = undefined;
    this.#questions.shift()?.reject(error);
    this.#next();
  }

  /** A run in hand is no longer wanted. It may go on for as long as a new engine would take to start. */
  hurry() {
    const [question] = this.#questions,
      left = this.#askedAt + Math.max(PATIENCE, this.#startTook) - performance.now();
    if (LONG.includes(question?.ask)) setTimeout(() => this.#questions[0] === question && this.cancel(), left);
  }

  #next() {
    const [question] = this.#questions;
    if (question && !this.#line) {
      this.#isWarm = false;
      const hear = (/** @type {string} */ reply) => this.#hear(JSON.parse(reply)),
        lose = (/** @type {string} */ why) => this.cancel(new Error(why));
      this.#line = this.downloads ? workerLine(hear, lose, this.downloads) : socketLine(hear, lose);
    }
    this.#askedAt = performance.now();
    this.tell(question ? (this.#isWarm ? question.ask : "start") : "", null);
    if (question) this.#line?.send(question.json);
  }

  /** @param {Reply} reply */
  #hear(reply) {
    if (reply.loading !== undefined) return this.tell("start", reply.loading);
    if (!this.#isWarm) this.#startTook = Math.min(performance.now() - this.#askedAt, 5000);
    this.#isWarm = true;
    if (reply.progress !== undefined) return this.tell(this.#questions[0].ask, reply.progress);
    const failure = reply.failure && new Error(`The simulator has failed: ${reply.failure}`);
    if (failure && reply.isFatal) return this.cancel(failure);
    const question = this.#questions.shift();
    if (failure || reply.refusal) question?.reject(failure || new Refusal(reply.refusal));
    else question?.resolve(reply.answer);
    this.#next();
  }
}
