// BullMQ doing Rondo's work: node peer.cjs create|work|promote OPTIONS-AS-JSON
//
// Each role prints "ready" once connected, and starts when it reads a line, so that no clock
// includes the start of Node. For `create`, that line is the first target, in milliseconds.
const { createHmac } = require("node:crypto");
const { once } = require("node:events");
const { readFileSync } = require("node:fs");
const { Queue, Worker } = require("bullmq");
const { Pool } = require("undici");

const [role, text] = process.argv.slice(2);
const options = JSON.parse(text);
const connection = { host: "127.0.0.1", port: options.redis_port, maxRetriesPerRequest: null };
const opts = { removeOnComplete: true };
const DAY_MS = 86_400_000;
const CALLS_AT_ONCE = 128;
const BULK = 1000;

async function cue() {
  console.log("ready");
  const [line] = await once(process.stdin, "data");
  return Number(line.toString());
}

function dailyPattern(targetMs) {
  const format = new Intl.DateTimeFormat("en-GB", { timeZone: options.zone, timeStyle: "medium" });
  return `${format.format(targetMs).split(":").reverse().map(Number).join(" ")} * * *`;
}

async function addJobs(queue, numbers, dataOf) {
  for (let at = 0; at < numbers.length; at += BULK) {
    const batch = numbers.slice(at, at + BULK);
    await queue.addBulk(batch.map((number) => ({ name: "due", data: dataOf(number), opts })));
  }
}

async function addSchedulers(queue, numbers, dataOf, firstMs) {
  // BullMQ takes no target in the past. With its clock set back it stores what it would have stored
  // an hour before the burst, and all are due by the time the workers start.
  const now = Date.now;
  if (firstMs < now()) Date.now = () => now() - 3_600_000;

  const zoned = { pattern: dailyPattern(firstMs), tz: options.zone };
  const every = (number) => ({ every: DAY_MS, startDate: firstMs + number * options.gap_ms });
  const shared = numbers.values();
  const caller = async () => {
    for (const number of shared) {
      const data = dataOf(number);
      const repeat = options.kind === "zoned" ? zoned : every(number);
      const name = `${data.site}/${data.form}/${data.feed}/${data.entry}`;
      await queue.upsertJobScheduler(name, repeat, { name: "due", data, opts });
    }
  };
  await Promise.all(Array.from({ length: CALLS_AT_ONCE }, caller));
}

async function create() {
  const pool = JSON.parse(readFileSync(options.values, "utf8"));
  const dataOf = (number) => ({
    site: `site${number % options.sites}`,
    form: "7",
    feed: "3",
    entry: String(options.first_entry + number),
    values: pool[number % pool.length],
  });
  const numbers = [...Array(options.count).keys()].filter((n) => n % options.parts === options.part);
  const queue = new Queue("bench", { connection });
  await queue.waitUntilReady();
  const firstMs = await cue();
  await (options.kind === "plain" ? addJobs : addSchedulers)(queue, numbers, dataOf, firstMs);
  await queue.close();
  console.log("done");
}

function webhookBody(job) {
  const { site, form, feed, entry, values } = job.data;
  const target = new Date(job.timestamp + job.delay).toISOString();
  const meta = {
    is_auto_submission: true,
    resubmission_progress: String(job.opts.repeat?.count ?? 1),
    feed_label: `Daily check #${entry}`,
  };
  const series = `${site}/${form}/${feed}/${entry}`;
  const data = { occurrence: job.id, series, site, form, feed, parent_entry: entry, target };
  return JSON.stringify({ type: "submission.due", timestamp: target, data: { ...data, values, meta } });
}

async function work() {
  const url = new URL(options.webhook);
  const client = new Pool(url.origin, { connections: options.concurrency });
  const key = Buffer.from(options.secret.replace("whsec_", ""), "base64");
  const deliver = async (job) => {
    const body = webhookBody(job);
    const timestamp = String(Math.floor(Date.now() / 1000));
    const signature = createHmac("sha256", key).update(`${job.id}.${timestamp}.${body}`);
    const headers = {
      "content-type": "application/json",
      "webhook-id": job.id,
      "webhook-timestamp": timestamp,
      "webhook-signature": `v1,${signature.digest("base64")}`,
    };
    const answer = await client.request({ path: url.pathname, method: "POST", headers, body });
    if (answer.statusCode !== 200) throw new Error(`status ${answer.statusCode}`);
    return (await answer.body.json()).entry_id;
  };
  const { concurrency } = options;
  const worker = new Worker("bench", deliver, { connection, concurrency, autorun: false });
  worker.on("failed", (_, error) => fail(error));
  await worker.waitUntilReady();
  await cue();
  await worker.run();
}

// At each cue, makes the delayed jobs due. The pause keeps their successors from being taken along.
async function promote() {
  const queue = new Queue("bench", { connection });
  for (;;) {
    await cue();
    await queue.pause();
    await queue.promoteJobs();
    await queue.resume();
  }
}

function fail(error) {
  console.error(error);
  process.exit(1);
}

process.stdin.on("end", () => process.exit(0));
({ create, work, promote })[role]().catch(fail);
