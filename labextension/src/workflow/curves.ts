/** The shapes of edges, each a cubic Bézier curve between two nodes. */

import type { Point } from './document';
import { RANK_GAP, sizeOf, type Link } from './layout';

type Boxes = Map<string, DOMRect>;

export function boxesOf(positions: Record<string, Point>): Boxes {
  return new Map(
    Object.entries(positions).map(([name, at]) => [name, DOMRect.fromRect({ ...at, ...sizeOf(name) })])
  );
}

export function boundsOf(points: Point[]) {
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return { x, y, width: Math.max(...xs) - x, height: Math.max(...ys) - y };
}

export function middleOf([a, b, c, d]: Point[]): Point {
  const half = (axis: 'x' | 'y') => (a[axis] + 3 * b[axis] + 3 * c[axis] + d[axis]) / 8;
  return { x: half('x'), y: half('y') };
}

/** An edge that leads back bows out to the right, and one that passes other nodes to the left. */
export function curve({ source, target }: Link, boxes: Boxes): Point[] {
  const [from, to] = [boxes.get(source)!, boxes.get(target)!];
  const middle = ({ x, y, width, height }: DOMRect) => ({ x: x + width / 2, y: y + height / 2 });
  const [start, end] = [middle(from), middle(to)];
  const drop = to.top - from.bottom;
  const lane = (start.x + end.x) / 2;
  const between = [...boxes.values()].filter(box => box.top > from.bottom && box.bottom < to.top);
  const passes = between.some(box => box.left < lane && lane < box.right);
  if (drop > 0 && !passes) {
    const y = from.bottom + drop / 2;
    return [
      { x: start.x, y: from.bottom },
      { x: start.x, y },
      { x: end.x, y },
      { x: end.x, y: to.top - 4 }
    ];
  }
  if (Math.abs(start.y - end.y) < from.height) {
    const y = Math.max(from.bottom, to.bottom) + RANK_GAP;
    return [
      { x: start.x, y: from.bottom },
      { x: start.x, y },
      { x: end.x + 20, y },
      { x: end.x + 20, y: to.bottom }
    ];
  }
  const bow = 30 + Math.abs(start.y - end.y) / 4;
  const [side, x] = passes
    ? (['left', Math.min(...[from, to, ...between].map(box => box.left)) - bow] as const)
    : (['right', Math.max(from.right, to.right) + bow] as const);
  const shift = passes ? 8 : -8;
  return [
    { x: from[side], y: start.y + shift },
    { x, y: start.y + shift },
    { x, y: end.y - shift },
    { x: to[side], y: end.y - shift }
  ];
}
