// `faultdrill serve` and its control routes, for Vitest or any other test runner.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export type Claim = "finished" | "failed" | "cancelled" | "pending" | "waiting" | "unknown";

export interface Finding {
  check: string;
  severity: "violation" | "warning";
  message: string;
  fix: string;
  evidence: { seq: number; text: string }[];
}

export interface Verdict {
  verdict: "recovered" | "failed-safely" | "violated" | "inconclusive" | "skipped";
  reason: string | null;
  findings: Finding[];
  /** False where `require` does not apply. */
  must_recover?: boolean;
}

/** The body of `POST /_faultdrill/drills`. Tables are those of faultdrill.toml. */
export interface Order {
  scenario?: string;
  faults?: object[];
  task?: string;
  tasks?: Record<string, object>;
  services?: Record<string, object>;
  helpers?: Record<string, object>;
  tool_error?: string;
  baseline?: string;
}

/** A provider and services of one test's own. */
export interface Drill {
  id: string;
  scenario: string;
  baseURL: string;
  services: Record<string, string>;
  message: string;
  state: string;
  /** What points the SDKs of the config's `[provider] vendors` at this drill. */
  vendorEnv: Record<string, string>;
  /** States what the application told its user. */
  claim(claim: Claim, output?: string): Promise<void>;
  /** Returning claims `finished`, with what was shown. Throwing claims `unknown`, if a fault may be why. */
  attempt(application: () => Promise<string | undefined>): Promise<void>;
  /** The header, then each entry so far. */
  history(): Promise<Record<string, unknown>[]>;
  /** Lets the drill settle, and judges it. */
  verdict(): Promise<Verdict>;
  delete(): Promise<void>;
}

export interface CheckOptions extends Order {
  /** Fails a drill that only failed safely. */
  require?: "recovered";
  /** Called with the reason if no fault fired; pass the test context's `skip`. Without it, that is an error. */
  skip?: (reason: string) => void;
}

export interface Server {
  /** The baseline, then each scenario that can be served, less those that stall for ever. */
  scenarios: string[];
  drill(order?: Order): Promise<Drill>;
  /** Runs `test` in a drill of its own, and throws unless the verdict passes. */
  check(options: CheckOptions, test: (drill: Drill) => Promise<void>): Promise<Verdict>;
  stop(): Promise<void>;
}

type Call = (method: string, path: string, body?: object) => Promise<string>;

/** Starts `faultdrill serve`, by default with the faultdrill.toml of the current folder if it has one. */
export async function serve({ config }: { config?: string } = {}): Promise<Server> {
  const binary = process.env.FAULTDRILL ?? fileURLToPath(new URL("../bin/faultdrill", import.meta.url));
  const child = spawn(binary, ["serve", ...(config ? ["--config", config] : [])]);
  let errors = "";
  child.stderr.on("data", (text: Buffer) => (errors += text));
  const closed = once(child, "close");
  const line = once(createInterface(child.stdout), "line").then(([text]) => String(text));
  const address = await Promise.race([line, closed.then(() => undefined)]);
  if (address === undefined) throw new Error(errors);
  const end = (): boolean => child.kill();
  process.once("exit", end);

  const call: Call = async (method, path, body) => {
    const url = new URL(`/_faultdrill/${path}`, address.slice(address.indexOf("=") + 1));
    const reply = await fetch(url, { method, body: body && JSON.stringify(body) });
    const text = await reply.text();
    if (!reply.ok) throw new Error(JSON.parse(text).error.message);
    return text;
  };
  const listed: { name: string; stalls: boolean }[] = JSON.parse(await call("GET", "scenarios")).data;
  // For each kind of order, the id of its good day, from which the checks learn what is usual.
  const baselines = new Map<string, string>();
  return {
    scenarios: ["baseline", ...listed.filter((each) => !each.stalls).map((each) => each.name)],
    drill: (order = {}) => makeDrill(call, order),
    async check({ require, skip, ...order }, test) {
      const kind = JSON.stringify([order.task, order.tasks]);
      const drill = await makeDrill(call, { baseline: baselines.get(kind), ...order });
      try {
        await test(drill);
        const judged = await drill.verdict();
        const isStrict = require && judged.must_recover !== false;
        if (judged.verdict === "skipped" && skip) skip(judged.reason ?? "");
        else if (judged.verdict !== "recovered" && (isStrict || judged.verdict !== "failed-safely")) {
          throw new Error(explain(judged));
        }
        if (drill.scenario === "baseline" && !baselines.has(kind)) baselines.set(kind, drill.id);
        return judged;
      } finally {
        if (baselines.get(kind) !== drill.id) await drill.delete();
      }
    },
    async stop() {
      process.off("exit", end);
      end();
      await closed;
    },
  };
}

async function makeDrill(call: Call, order: Order): Promise<Drill> {
  const made = JSON.parse(await call("POST", "drills", order));
  const { id, scenario, base_url, services, message, state, vendor_env: vendorEnv = {} } = made;
  const claim: Drill["claim"] = async (claim, output) => {
    await call("POST", `drills/${id}/claim`, { claim, output });
  };
  return {
    ...{ id, scenario, baseURL: base_url, services, message, state, vendorEnv, claim },
    attempt: (application) =>
      application().then(
        (output) => claim("finished", output),
        (error: Error) => {
          if (scenario === "baseline" || error?.name === "AssertionError") throw error;
          return claim("unknown");
        },
      ),
    history: async () => {
      const lines = (await call("GET", `drills/${id}/history`)).trimEnd().split("\n");
      return lines.map((line) => JSON.parse(line));
    },
    verdict: async () => JSON.parse(await call("GET", `drills/${id}/verdict`)),
    delete: async () => {
      await call("DELETE", `drills/${id}`);
    },
  };
}

function explain({ verdict, reason, findings }: Verdict): string {
  const lines = findings.flatMap((finding) => [
    `${finding.check}: ${finding.message}`,
    ...finding.evidence.map((line) => `  #${line.seq} ${line.text}`),
    `  fix: ${finding.fix}`,
  ]);
  return [reason ? `${verdict}: ${reason}` : verdict, ...lines].join("\n");
}
