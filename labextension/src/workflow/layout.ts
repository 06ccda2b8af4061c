/** The nodes and edges that a workflow is drawn with, and where they go. */

import { Graph, layout } from '@dagrejs/dagre';

import type { Fault } from '../wire';
import {
  FINISH,
  INPUT,
  loopsOf,
  MAIN,
  namesOf,
  own,
  routesOf,
  startOf,
  terminalOf,
  workersOf,
  type Workflow,
  type Loop,
  type Point
} from './document';

export const AGENT_SIZE = { width: 190, height: 58 };
export const END_SIZE = { width: 84, height: 28 };
export const RANK_GAP = 44;

export interface Link {
  source: string;
  target: string;
  /** An exit, the input's edge and a terminal Main's follow from other settings, and are no routes. */
  kind: 'strong' | 'weak' | 'loop' | 'exit' | 'given';
  loop?: Loop;
}

/** What is selected, or what a fault is about: a node, an edge, or with `null` the whole workflow. */
export type Subject = string | null;

export const nodeKey = (name: string): string => `node/${name}`;
export const linkKey = ({ source, target, kind }: Link): string =>
  `${kind === 'exit' ? kind : 'edge'}/${source}/${target}`;
export const sizeOf = (name: string) => (name === INPUT || name === FINISH ? END_SIZE : AGENT_SIZE);
export const nodesOf = (workflow: Workflow): string[] => [INPUT, ...namesOf(workflow), FINISH];

/** Main's edges to every Worker go without saying. */
export function linksOf(workflow: Workflow): Link[] {
  const nodes = nodesOf(workflow);
  const links: Link[] = [
    { source: INPUT, target: startOf(workflow), kind: 'given' },
    ...namesOf(workflow).flatMap(source =>
      routesOf(workflow, source).map(({ target, kind }): Link => {
        const loop = loopsOf(workflow).find(({ from, to }) => from === source && to === target);
        return { source, target, kind: loop ? 'loop' : kind, loop };
      })
    ),
    ...loopsOf(workflow).map((loop): Link => ({
      source: loop.from,
      target: loop.exitTo,
      kind: 'exit',
      loop
    })),
    ...(terminalOf(workflow) === MAIN ? [{ source: MAIN, target: FINISH, kind: 'given' } as const] : [])
  ];
  const drawn = links.filter(({ source, target }) => nodes.includes(source) && nodes.includes(target));
  return [...new Map(drawn.map(link => [linkKey(link), link])).values()];
}

/** Where the user put each node. Until they move one, all are laid out from top to bottom. */
export function positionsOf(
  workflow: Workflow,
  saved: Record<string, Point> | undefined
): Record<string, Point> {
  const nodes = nodesOf(workflow);
  const placed = nodes.filter(name => [own(saved, name)?.x, own(saved, name)?.y].every(Number.isFinite));
  if (placed.length) {
    const left = Math.min(...placed.map(name => saved![name].x));
    let bottom = Math.max(...placed.map(name => saved![name].y));
    const below = () => ({ x: left, y: (bottom += AGENT_SIZE.height + RANK_GAP) });
    return Object.fromEntries(nodes.map(name => [name, placed.includes(name) ? saved![name] : below()]));
  }
  const graph = new Graph().setGraph({ ranksep: RANK_GAP, nodesep: 60 }).setDefaultEdgeLabel(() => ({}));
  nodes.forEach(name => graph.setNode(nodeKey(name), { ...sizeOf(name) }));
  for (const { source, target } of forwardLinks(workflow)) {
    graph.setEdge(nodeKey(source), nodeKey(target));
  }
  layout(graph);
  return Object.fromEntries(
    nodes.map(name => {
      const { x, y, width, height } = graph.node(nodeKey(name)) as Point & typeof AGENT_SIZE;
      return [name, { x: Math.round(x - width / 2), y: Math.round(y - height / 2) }];
    })
  );
}

/** Without the edges that lead back, which would push a chain out of line. What is not connected goes below. */
function forwardLinks(workflow: Workflow): Pick<Link, 'source' | 'target'>[] {
  const links = linksOf(workflow);
  const forward: Pick<Link, 'source' | 'target'>[] = [];
  const seen = new Set<string>();
  const visit = (name: string, above: string[]) => {
    if (!seen.has(name)) {
      seen.add(name);
      for (const link of links.filter(({ source, target }) => source === name && !above.includes(target))) {
        forward.push(link);
        visit(link.target, [...above, link.target]);
      }
    }
  };
  for (const name of [INPUT, ...workersOf(workflow), MAIN, FINISH]) {
    if (!seen.has(name)) {
      const ends = [...seen].filter(end => !forward.some(({ source }) => source === end));
      forward.push(...ends.map(source => ({ source, target: name })));
      visit(name, [...seen, name]);
    }
  }
  return forward;
}

export function subjectOf(workflow: Workflow, { place }: Fault): Subject {
  const [first, part, item, index] = place;
  const plan = workflow.orchestration;
  const edge = (source: string, target?: string) =>
    linksOf(workflow)
      .filter(link => link.source === source && link.target === target && link.kind !== 'exit')
      .map(linkKey)[0];
  const node = (name?: string) => (name && namesOf(workflow).includes(name) ? nodeKey(name) : null);
  if (first === 'agents') {
    return node(`${part}`);
  }
  switch (first === 'orchestration' && part) {
    case 'agents':
      return node(plan.agents[Number(item)]?.name);
    case 'routes':
    case 'decisionPlans':
      return edge(`${item}`, routesOf(workflow, `${item}`)[Number(index)]?.target) ?? node(`${item}`);
    case 'loops': {
      const loop = loopsOf(workflow)[Number(item)] as Loop | undefined;
      return (loop && edge(loop.from, loop.to)) ?? null;
    }
    default:
      return null;
  }
}

export function pathOf({ place }: Fault): string {
  return place
    .map(key => (typeof key === 'number' ? `[${key}]` : `.${key}`))
    .join('')
    .slice(1);
}
