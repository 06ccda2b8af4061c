/** What the canvas's modes share: buttons above, the graph, and a form at its side. */

import React, { type ReactNode } from 'react';

import { useTrans } from '../panel/context';

interface Props {
  bar: ReactNode;
  notices?: ReactNode;
  side: ReactNode;
  /** The graph, and what stands below it. */
  children: ReactNode;
}

export function Screen({ bar, notices, side, children }: Props) {
  return (
    <>
      <div className="oa-canvas-bar oa-actions" role="group" aria-label={useTrans().__('Workflow')}>
        {bar}
      </div>
      {notices && <div className="oa-troubles">{notices}</div>}
      <div className="oa-canvas-body">
        <div className="oa-canvas-main">{children}</div>
        {side}
      </div>
    </>
  );
}
