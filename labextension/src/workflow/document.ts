/** A workflow file as the canvas edits it. Keys that it does not know stay as they are. */

export const MAIN = 'main';
export const INPUT = 'input';
export const FINISH = 'finish';
export const TEMPLATES = ['general', 'idea', 'execution', 'writing', 'review'];
const RESERVED = [MAIN, INPUT, FINISH, 'user'];
const NAME = /^[\p{L}\p{N}][\p{L}\p{N}_ .-]{0,63}$/u;
const FIRST_BATCH = 3;

export interface Point {
  x: number;
  y: number;
}

export interface Route {
  target: string;
  kind: 'strong' | 'weak';
}

export interface Loop {
  id: string;
  from: string;
  to: string;
  maxIterations: number;
  exitTo: string;
}

export interface Settings {
  instructions?: string;
  model?: string;
  harness?: string;
  gatewayId?: string;
  gatewayReasoningOption?: string;
  permission?: string;
  decisionBy?: string;
  skills?: string[];
  autoSkills?: string[];
  mcpServers?: { name: string }[];
  sessionPersistence?: boolean;
  webSearch?: boolean;
  experimentMcp?: boolean;
}

export interface Workflow {
  agents?: Record<string, Settings>;
  git?: { enabled?: boolean };
  inputs?: string[];
  inputDescription?: string;
  orchestration: {
    schemaVersion?: number;
    agents: { name: string; template?: string; description?: string }[];
    input?: { source: string; target: string };
    routes?: Record<string, Route[]>;
    decisionPlans?: Record<string, string>;
    loops?: Loop[];
    termination?: { agent: string; condition?: string; decisionBy?: string; automatic?: boolean };
    allowUserIntervention?: boolean;
    allowMainReconfiguration?: boolean;
    resultFormat?: { presets?: string[]; custom?: string; none?: boolean };
    canvas?: { schemaVersion?: number; layoutMode?: string; nodes?: Record<string, Point> };
  };
}

/** The change would break this Loop. */
export class LoopInTheWay extends Error {
  constructor(readonly loop: Loop) {
    super(loop.id);
  }
}

/** An empty file is a workflow with only Main. */
export function parse(text: string): Workflow {
  const blank: Workflow = {
    agents: {},
    orchestration: {
      schemaVersion: 2,
      agents: [{ name: MAIN, template: MAIN }],
      input: { source: INPUT, target: MAIN },
      routes: {},
      termination: { agent: MAIN, condition: '', decisionBy: MAIN, automatic: false }
    }
  };
  // Trimming also takes a byte order mark.
  return text.trim() ? (JSON.parse(text.trim()) as Workflow) : blank;
}

/** With Main's routes written out, as other programs expect them. */
export function serialize(workflow: Workflow): string {
  const toWorkers = workersOf(workflow).map((target): Route => ({ target, kind: 'weak' }));
  workflow.orchestration.routes = { ...workflow.orchestration.routes, [MAIN]: toWorkers };
  return `${JSON.stringify(workflow, null, 2)}\n`;
}

/** The range of whole lines to replace, and with what, so that undo keeps only what changed. */
export function difference(before: string, after: string): [number, number, string] {
  const [old, lines] = [before, after].map(text => text.split(/(?<=\n)/));
  let [start, end] = [0, before.length];
  while (old.length && old.at(-1) === lines.at(-1)) {
    end -= old.pop()!.length;
    lines.pop();
  }
  let same = 0;
  while (same < old.length && old[same] === lines[same]) {
    start += old[same++].length;
  }
  return [start, end, lines.slice(same).join('')];
}

/** An agent may be named as something that every object has, such as `constructor`. */
export function own<T>(table: Record<string, T> | undefined, name: string): T | undefined {
  return table && Object.hasOwn(table, name) ? table[name] : undefined;
}

export const workersOf = (workflow: Workflow): string[] =>
  [...new Set(workflow.orchestration.agents.map(({ name }) => name))].filter(
    name => !RESERVED.includes(name)
  );
export const namesOf = (workflow: Workflow): string[] => [MAIN, ...workersOf(workflow)];
export const loopsOf = (workflow: Workflow): Loop[] => workflow.orchestration.loops ?? [];
export const terminalOf = (workflow: Workflow): string => workflow.orchestration.termination?.agent ?? MAIN;
export const startOf = (workflow: Workflow): string => workflow.orchestration.input?.target ?? MAIN;
export const memberOf = (workflow: Workflow, name: string) =>
  workflow.orchestration.agents.find(member => member.name === name);
export const routesOf = (workflow: Workflow, name: string): Route[] =>
  name === MAIN ? [] : (own(workflow.orchestration.routes, name) ?? []);

export function strongPath(workflow: Workflow, name: string): string[] {
  const path = [name];
  for (;;) {
    const [route, other] = routesOf(workflow, path.at(-1)!);
    if (route?.kind !== 'strong' || other || path.includes(route.target)) {
      return path;
    }
    path.push(route.target);
  }
}

export function isFreeName(workflow: Workflow, name: string): boolean {
  return NAME.test(name) && name === name.trim() && ![...RESERVED, ...workersOf(workflow)].includes(name);
}

function unused(stem: string, taken: string[]): string {
  let number = 1;
  while (taken.includes(`${stem}-${number}`)) {
    number++;
  }
  return `${stem}-${number}`;
}

function spareLoops(workflow: Workflow, name: string, { exits = false } = {}): void {
  const loop = loopsOf(workflow).find(
    ({ from, to, exitTo }) => [from, ...strongPath(workflow, to)].includes(name) || (exits && exitTo === name)
  );
  if (loop && name !== MAIN) {
    throw new LoopInTheWay(loop);
  }
}

/** Several edges are all weak, and a lone one is strong unless it would close a cycle. */
function setTargets(workflow: Workflow, name: string, targets: string[]): void {
  const plan = workflow.orchestration;
  const weak =
    targets.length > 1 || targets.some(to => to === FINISH || strongPath(workflow, to).includes(name));
  plan.routes = {
    ...plan.routes,
    [name]: targets.map(target => ({ target, kind: weak ? 'weak' : 'strong' }))
  };
}

const targetsOf = (workflow: Workflow, name: string) => routesOf(workflow, name).map(({ target }) => target);

export function addAgent(workflow: Workflow): string {
  const name = unused('agent', workersOf(workflow));
  workflow.orchestration.agents.push({ name, template: 'general' });
  workflow.agents = { ...workflow.agents, [name]: {} };
  return name;
}

export function configure(workflow: Workflow, name: string, change: Settings): void {
  workflow.agents = { ...workflow.agents, [name]: { ...own(workflow.agents, name), ...change } };
}

export function setTerminal(workflow: Workflow, agent: string): void {
  const old = terminalOf(workflow);
  spareLoops(workflow, agent);
  if (old !== agent && targetsOf(workflow, old).includes(FINISH)) {
    disconnect(workflow, old, FINISH);
  }
  workflow.orchestration.termination = { decisionBy: MAIN, ...workflow.orchestration.termination, agent };
  if (agent !== MAIN) {
    setTargets(workflow, agent, [...new Set([...targetsOf(workflow, agent), FINISH])]);
  }
}

export function mayConnect(workflow: Workflow, source: string, target: string): boolean {
  const isNew = source !== target && !targetsOf(workflow, source).includes(target);
  return isNew && (source === INPUT ? target !== FINISH : source !== MAIN || target === FINISH);
}

/** An edge that closes a strong cycle makes a Loop, which is returned. */
export function connect(workflow: Workflow, source: string, target: string): Loop | undefined {
  const plan = workflow.orchestration;
  if (source === INPUT) {
    plan.input = { source: INPUT, target };
    return;
  }
  if (target === FINISH) {
    return void setTerminal(workflow, source);
  }
  spareLoops(workflow, source);
  const targets = [...targetsOf(workflow, source), target];
  if (targets.length > 1 || !strongPath(workflow, target).includes(source)) {
    return void setTargets(workflow, source, targets);
  }
  const taken = loopsOf(workflow).map(({ id }) => id);
  const loop = {
    id: unused('loop', taken),
    from: source,
    to: target,
    maxIterations: FIRST_BATCH,
    exitTo: MAIN
  };
  plan.routes = { ...plan.routes, [source]: [{ target, kind: 'strong' }] };
  plan.loops = [...loopsOf(workflow), loop];
  return loop;
}

export function disconnect(workflow: Workflow, source: string, target: string): void {
  spareLoops(workflow, source);
  const rest = targetsOf(workflow, source).filter(other => other !== target);
  setTargets(workflow, source, rest);
  if (target === FINISH && terminalOf(workflow) === source) {
    workflow.orchestration.termination!.agent = MAIN;
  }
}

/** With its return edge, which would otherwise go round for ever. */
export function deleteLoop(workflow: Workflow, id: string): void {
  const plan = workflow.orchestration;
  const [loop] = plan.loops!.splice(
    loopsOf(workflow).findIndex(loop => loop.id === id),
    1
  );
  plan.routes = {
    ...plan.routes,
    [loop.from]: routesOf(workflow, loop.from).filter(({ target }) => target !== loop.to)
  };
}

/** Renames an agent everywhere, or with `null` deletes it. */
export function replaceAgent(workflow: Workflow, name: string, next: string | null): void {
  spareLoops(workflow, name, { exits: true });
  const plan = workflow.orchestration;
  const rekeyed = <T>(table: Record<string, T> | undefined) =>
    table &&
    Object.fromEntries(
      Object.entries(table).flatMap(([key, value]) =>
        key !== name ? [[key, value]] : next ? [[next, value]] : []
      )
    );
  for (const source of workersOf(workflow).filter(source => targetsOf(workflow, source).includes(name))) {
    if (next) {
      routesOf(workflow, source).find(({ target }) => target === name)!.target = next;
    } else {
      disconnect(workflow, source, name);
    }
  }
  plan.agents = plan.agents.flatMap(member =>
    member.name !== name ? [member] : next ? [{ ...member, name: next }] : []
  );
  workflow.agents = rekeyed(workflow.agents);
  plan.routes = rekeyed(plan.routes);
  plan.decisionPlans = rekeyed(plan.decisionPlans);
  if (plan.canvas?.nodes) {
    plan.canvas.nodes = rekeyed(plan.canvas.nodes);
  }
  if (plan.input?.target === name) {
    plan.input.target = next ?? MAIN;
  }
  if (plan.termination?.agent === name) {
    plan.termination.agent = next ?? MAIN;
  }
}
