/** The card with a turn's final answer. */

import { PathExt } from '@jupyterlab/coreutils';
import { fileIcon } from '@jupyterlab/ui-components';
import React, { useContext, useEffect, useState, type ReactNode } from 'react';

import type { Completion } from '../wire';
import { useServices, useSession, useTrans } from './context';
import { Rows } from './controls';
import { Data } from './data';
import { shortfall } from './ending';
import { FigureLink, FiguresContext } from './figures';
import { Markdown } from './markdown';
import { openFile, workspacePath } from './navigate';

const IMAGE = /\.(png|jpe?g|gif|webp|svg)$/i;

export function AnswerCard({ completion }: { completion: Completion }) {
  const trans = useTrans();
  const session = useSession();
  const figures = useContext(FiguresContext);
  const { summary, output, task_status } = completion;
  const heading = shortfall(trans, task_status) ?? trans.__('Answer');
  // A metric is a number here, so "2.50" or "1e-05" in its figure is not how we would write it.
  const metrics = Object.entries(completion.metrics).map(([name, value]): [string, ReactNode] => {
    const figure = figures.find(figure => Number(figure.text) === value);
    return [name.replaceAll('_', ' '), figure ? <FigureLink figure={figure} /> : value];
  });
  const prose = (text: string) => <Markdown text={text} />;
  const files = [
    ...new Set([...completion.artifacts, ...completion.source_files, ...completion.entry_points])
  ];
  return (
    <section className="oa-card oa-answer" data-status={task_status} aria-label={heading}>
      <h3>{heading}</h3>
      <Markdown text={summary} />
      {!saysAll(summary, output) && <Data value={output} />}
      {metrics.length > 0 && <Rows rows={metrics} />}
      <Part title={trans.__('Findings')} items={completion.findings} show={prose} />
      <Part title={trans.__('What was done')} items={completion.completion_bullets} show={prose} />
      {completion.architecture_summary && prose(completion.architecture_summary)}
      <Part title={trans.__('Files')} items={files} show={path => <Artifact path={path} />} bare />
      <Part title={trans.__('Limitations')} items={completion.limitations} show={prose} />
      <Part
        title={trans.__('Next steps')}
        items={completion.next_steps}
        show={text => <Suggestion text={text} onClick={() => session.outbox.suggest(text)} />}
        bare
      />
      {figures.some(figure => !figure.cell_id) && (
        <p className="oa-quiet">{trans.__('Numbers marked ? were not found in any output.')}</p>
      )}
    </section>
  );
}

export function Suggestion({ text, onClick }: { text: string; onClick: () => void }) {
  return (
    <button type="button" className="oa-suggestion" onClick={onClick}>
      {text}
    </button>
  );
}

function Part(props: { title: string; items: string[]; show: (item: string) => ReactNode; bare?: boolean }) {
  return props.items.length ? (
    <>
      <h4 className="oa-label">{props.title}</h4>
      <ul className={props.bare ? 'oa-list oa-mod-bare' : 'oa-list'}>
        {props.items.map((item, index) => (
          <li key={index}>{props.show(item)}</li>
        ))}
      </ul>
    </>
  ) : null;
}

function Artifact({ path }: { path: string }) {
  const services = useServices();
  const session = useSession();
  const [thumbnail, setThumbnail] = useState('');
  const { contents } = services.app.serviceManager;
  const location = workspacePath(session, path);
  useEffect(() => {
    if (IMAGE.test(location)) {
      // A file that is gone, or outside Jupyter's root, just has no thumbnail.
      contents.getDownloadUrl(location).then(setThumbnail, () => setThumbnail(''));
    }
  }, [contents, location]);
  return (
    <button
      type="button"
      className="oa-artifact"
      title={path}
      onClick={() => openFile(services, session, path)}
    >
      {thumbnail && <img src={thumbnail} alt="" loading="lazy" onError={() => setThumbnail('')} />}
      <span>
        <fileIcon.react tag="span" />
        {PathExt.basename(path)}
      </span>
    </button>
  );
}

/** Whether the summary already has every value of a small, flat output. */
function saysAll(summary: string, output: unknown): boolean {
  const values: unknown[] = typeof output === 'object' ? Object.values(output ?? {}) : [output];
  const words = ` ${summary.replace(/[^\p{L}\p{N}.-]+|\.(?!\d)/gu, ' ')} `.replace(/ +/g, ' ');
  return values.every(value => {
    const text = typeof value === 'object' ? null : `${value as string}`;
    return (
      text !== null && (typeof value === 'string' ? summary.includes(text) : words.includes(` ${text} `))
    );
  });
}
