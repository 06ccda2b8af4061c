/** The drawing: agents as nodes, routes as edges, and a run's progress on them. */

import {
  Background,
  BaseEdge,
  Controls,
  EdgeLabelRenderer,
  getViewportForBounds,
  Handle,
  MarkerType,
  Position,
  ReactFlow,
  useReactFlow,
  type Edge,
  type EdgeProps,
  type Node,
  type NodeProps,
  type Rect
} from '@xyflow/react';
import '@xyflow/react/style.css';
import React, { useEffect, useMemo, useRef, useState } from 'react';

import { useTrans } from '../panel/context';
import type { RunView } from '../wire';
import { boundsOf, boxesOf, curve, middleOf } from './curves';
import { FINISH, INPUT, MAIN, mayConnect, memberOf, own, type Workflow, type Point } from './document';
import { linkKey, linksOf, nodeKey, nodesOf, positionsOf, sizeOf, type Link, type Subject } from './layout';

type AgentNode = Node<{ name: string; about: string; turns: number; problem?: string }>;
type RouteEdge = Edge<{ link: Link; points: Point[]; lines: string[]; select: () => void }>;

const MIN_ZOOM = 0.1;
const LABEL_WIDTH = 110;
/** The zoom buttons are at the bottom. */
const FIT = { maxZoom: 1, padding: { x: '16px', top: '16px', bottom: '48px' } } as const;

/** With neither `editing` nor `watching` it is only a picture. */
interface GraphProps {
  workflow: Workflow;
  saved: Record<string, Point> | undefined;
  editing?: {
    selected: Subject;
    problems: Map<Subject, { level: string; text: string }>;
    select: (subject: Subject) => void;
    open: (subject: Subject) => void;
    connect: (source: string, target: string) => void;
    move: (positions: Record<string, Point>) => void;
    deleteSelected: () => void;
  };
  watching?: { run: RunView; openAgent: (name: string) => void };
}

function AgentBox({ data: { name, about, turns, problem }, isConnectable }: NodeProps<AgentNode>) {
  const trans = useTrans();
  return (
    <>
      {name !== INPUT && <Handle type="target" position={Position.Top} isConnectable={isConnectable} />}
      <div className="oa-node-name">
        <strong>{name}</strong>
        {problem && <span className="oa-node-problem" title={problem} role="img" aria-label={problem} />}
        {turns > 0 && <span className="oa-quiet">{trans._n('%1 turn', '%1 turns', turns)}</span>}
      </div>
      {about && (
        <div className="oa-node-about" title={about}>
          {about}
        </div>
      )}
      {name !== FINISH && <Handle type="source" position={Position.Bottom} isConnectable={isConnectable} />}
    </>
  );
}

function RouteLine({ id, markerEnd, selected, data }: EdgeProps<RouteEdge>) {
  const { link, points, lines, select } = data!;
  const [a, b, c, d] = points;
  const { x, y } = middleOf(points);
  return (
    <>
      <BaseEdge
        id={id}
        path={`M${a.x},${a.y} C${b.x},${b.y} ${c.x},${c.y} ${d.x},${d.y}`}
        markerEnd={markerEnd}
      />
      {lines.length > 0 && (
        <EdgeLabelRenderer>
          <div
            className={`oa-edge-label oa-mod-${link.kind} nopan`}
            data-selected={selected}
            style={{ transform: `translate(${x + 6}px, ${y}px) translateY(-50%)` }}
            onClick={select}
          >
            {lines.map((line, index) => (
              <div key={index}>{line}</div>
            ))}
          </div>
        </EdgeLabelRenderer>
      )}
    </>
  );
}

const NODE_TYPES = { agent: AgentBox };
const EDGE_TYPES = { route: RouteLine };

/** Keeps all of it in sight when its shape or the room for it changes. */
function Fit({ bounds, shape }: { bounds: Rect; shape: string }) {
  const { setViewport } = useReactFlow();
  const probe = useRef<HTMLDivElement>(null);
  const latest = useRef(bounds);
  latest.current = bounds;
  useEffect(() => {
    const observer = new ResizeObserver(([{ contentRect: room }]) => {
      if (room.width) {
        void setViewport(
          getViewportForBounds(latest.current, room.width, room.height, MIN_ZOOM, 1, FIT.padding)
        );
      }
    });
    observer.observe(probe.current!);
    return () => observer.disconnect();
  }, [shape, setViewport]);
  return <div ref={probe} className="oa-graph-probe" />;
}

export function Graph({ workflow, saved, editing, watching }: GraphProps) {
  const trans = useTrans();
  const { selected, problems } = editing ?? {};
  const run = watching?.run;
  const links = linksOf(workflow);
  const [dragged, setDragged] = useState<Record<string, Point>>({});
  const [measured, setMeasured] = useState<Record<string, Node['measured']>>({});
  const laidOut = useMemo(() => positionsOf(workflow, saved), [workflow, saved]);
  const positions = { ...laidOut, ...dragged };
  const boxes = boxesOf(positions);
  const nameOf = (key: string) => key.slice(nodeKey('').length);

  const nodes = nodesOf(workflow).map((name): AgentNode => {
    const member = memberOf(workflow, name);
    const problem = problems?.get(nodeKey(name));
    const isEnd = name === INPUT || name === FINISH;
    const usual =
      name === MAIN
        ? trans.__('Coordinates, and may pick any Worker.')
        : isEnd
          ? ''
          : (member?.template ?? 'general');
    const state = run?.agent === name ? (run.status === 'running' ? 'active' : 'next') : problem?.level;
    const turns = run?.trace.filter(other => other === name).length ?? 0;
    const targets = links.filter(({ source }) => source === name).map(({ target }) => target);
    const facts = [
      state === 'active' ? trans.__('at work') : state === 'next' && trans.__('next'),
      turns && trans._n('%1 turn', '%1 turns', turns),
      targets.length && trans.__('goes on to %1', targets.join(', ')),
      problem?.text
    ];
    return {
      id: nodeKey(name),
      type: 'agent',
      position: positions[name],
      ...sizeOf(name),
      measured: measured[nodeKey(name)],
      selected: selected === nodeKey(name),
      ariaLabel: [name, ...facts].filter(Boolean).join('; '),
      className: `oa-node oa-mod-${isEnd ? 'end' : name === MAIN ? 'main' : 'worker'} oa-mod-${state ?? 'plain'}`,
      data: {
        name,
        about: member?.description || usual || '',
        turns,
        problem: problem?.text
      }
    };
  });

  const linesOf = ({ kind, loop }: Link): string[] => {
    if (!loop || kind === 'exit') {
      return loop ? [trans.__('exit')] : [];
    }
    const count = own(run?.loops, loop.id);
    return [
      `↻ ${loop.id}`,
      ...(count
        ? [
            trans.__('iteration %1 of %2', count.iteration, loop.maxIterations),
            trans.__('batch %1 · total %2', count.batch, count.total)
          ]
        : [trans.__('batch of %1', loop.maxIterations)]),
      trans.__('exit: %1', loop.exitTo)
    ];
  };
  const edges = links.map((link): RouteEdge => {
    const id = linkKey(link);
    const editable = !!editing && link.kind !== 'exit' && link.kind !== 'given';
    return {
      id,
      type: 'route',
      source: nodeKey(link.source),
      target: nodeKey(link.target),
      selected: selected === id,
      selectable: editable,
      focusable: editable,
      // Tab goes from agent to agent. Each one's form leads to its edges.
      domAttributes: { tabIndex: -1 },
      ariaLabel: trans.__('%1 to %2', link.source, link.target),
      className: `oa-edge oa-mod-${link.kind} oa-mod-${problems?.get(id)?.level ?? 'plain'}`,
      markerEnd: { type: MarkerType.ArrowClosed, color: 'context-stroke', width: 14, height: 14 },
      data: {
        link,
        points: curve(link, boxes),
        lines: linesOf(link),
        select: () => editable && editing.select(id)
      }
    };
  });

  const bounds = boundsOf([
    ...[...boxes.values()].flatMap(box => [box, { x: box.right, y: box.bottom }]),
    ...edges.map(({ data }) => {
      const { x, y } = middleOf(data!.points);
      return { x: x + (data!.link.kind === 'loop' ? LABEL_WIDTH : 0), y };
    })
  ]);

  const keys = editing
    ? trans.__('Enter edits it. Space selects it; then the arrow keys move it and Delete removes it.')
    : watching
      ? trans.__('Enter opens its cells.')
      : '';
  const onKeyDown = (event: React.KeyboardEvent) => {
    const subject = (event.target as HTMLElement).dataset.id;
    if (event.key === 'Enter' && subject) {
      // The same key would also type in the form that it opens.
      event.preventDefault();
      editing?.open(subject);
    } else if (event.key === 'Escape') {
      editing?.select(null);
    } else if (/^(Delete|Backspace)$/.test(event.key) && (subject ?? selected) === selected) {
      editing?.deleteSelected();
    }
  };

  return (
    <ReactFlow
      className={editing ? 'oa-graph' : 'oa-graph oa-mod-locked'}
      aria-label={trans.__('Agents and routes')}
      tabIndex={-1}
      onKeyDown={onKeyDown}
      ariaLabelConfig={{
        'node.a11yDescription.default': keys,
        'edge.a11yDescription.default': trans.__('Enter edits it, and Delete removes it.')
      }}
      elementsSelectable={!!(editing ?? watching)}
      nodes={nodes}
      edges={edges}
      nodeTypes={NODE_TYPES}
      edgeTypes={EDGE_TYPES}
      minZoom={MIN_ZOOM}
      connectionRadius={60}
      deleteKeyCode={null}
      panActivationKeyCode={null}
      selectionKeyCode={null}
      multiSelectionKeyCode={null}
      nodesConnectable={!!editing}
      nodesDraggable={!!editing}
      isValidConnection={({ source, target }) => mayConnect(workflow, nameOf(source), nameOf(target))}
      onConnect={({ source, target }) => editing?.connect(nameOf(source), nameOf(target))}
      onPaneClick={() => editing?.select(null)}
      onEdgesChange={changes => {
        for (const change of changes) {
          if (change.type === 'select' && change.selected) {
            editing?.select(change.id);
          }
        }
      }}
      onNodesChange={changes => {
        for (const change of changes) {
          if (change.type === 'select' && change.selected) {
            editing?.select(change.id);
            watching?.openAgent(nameOf(change.id));
          } else if (change.type === 'dimensions') {
            setMeasured(known => ({ ...known, [change.id]: change.dimensions }));
          } else if (change.type === 'position' && change.position) {
            const { x, y } = change.position;
            const moved = { [nameOf(change.id)]: { x: Math.round(x), y: Math.round(y) } };
            setDragged(change.dragging ? moved : {});
            if (!change.dragging) {
              editing?.move({ ...laidOut, ...moved });
            }
          }
        }
      }}
    >
      <Background />
      <Controls orientation="horizontal" showInteractive={false} fitViewOptions={FIT} />
      <Fit bounds={bounds} shape={JSON.stringify(saved ? nodes.length : bounds)} />
    </ReactFlow>
  );
}
