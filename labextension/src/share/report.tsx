/** What the replay showed, and exactly which files go out. */

import type { TranslationBundle } from '@jupyterlab/translation';
import React from 'react';

import { size } from '../artifacts/words';
import { Bullets, Notice } from '../panel/controls';
import type { BundleFile, CellReport, ShareReport } from '../wire';

function Cells({ cells, trans }: { cells: CellReport[]; trans: TranslationBundle }) {
  const words: Record<CellReport['status'], string> = {
    identical: trans.__('identical'),
    equal: trans.__('equal within tolerance'),
    replayed: trans.__('replayed from a recording'),
    different: trans.__('different'),
    failed: trans.__('failed'),
    not_run: trans.__('not run')
  };
  const counts = Object.entries(words)
    .map(([status, word]) => [cells.filter(cell => cell.status === status).length, word])
    .filter(([count]) => count);
  return (
    <details open={cells.some(cell => cell.diff)}>
      <summary>{trans.__('Cells: %1', counts.map(each => each.join(' ')).join(', '))}</summary>
      <ol className="oa-share-rows" aria-label={trans.__('Cells')}>
        {cells.map(cell => (
          <li key={cell.id} data-status={cell.status}>
            <code title={cell.title}>{cell.title}</code>
            <span className="oa-share-status">{words[cell.status]}</span>
            {cell.diff && (
              <pre tabIndex={0}>
                {cell.diff.split('\n').map((line, place) => (
                  <div key={place} data-sign={line[0]}>
                    {line}
                  </div>
                ))}
              </pre>
            )}
          </li>
        ))}
      </ol>
    </details>
  );
}

function Files({ report, folder, trans }: Props) {
  const roles: Record<BundleFile['role'], string> = {
    notebook: trans.__('notebook'),
    input: trans.__('your file'),
    frame: trans.__("a child agent's work"),
    report: trans.__('report'),
    recording: trans.__('recording'),
    configuration: trans.__('set-up')
  };
  const order = Object.keys(roles);
  const files = [...report.files].sort((one, other) => order.indexOf(one.role) - order.indexOf(other.role));
  const total = size(files.reduce((sum, file) => sum + file.size, 0));
  return (
    <details open>
      <summary>{trans.__('Files that go out: %1 in %2, %3', files.length, folder, total)}</summary>
      <ul className="oa-share-rows oa-share-files" aria-label={trans.__('Files that go out')} tabIndex={0}>
        {files.map(file => (
          <li key={file.path}>
            <code title={file.path}>{file.path}</code>
            <span>{roles[file.role]}</span>
            <span className="oa-share-size">{size(file.size)}</span>
          </li>
        ))}
      </ul>
      {report.regenerated.length > 0 && (
        <p className="oa-hint">
          {trans.__(
            'Left out, since the notebook writes them: %1',
            report.regenerated.slice(0, 20).join(', ') + (report.regenerated.length > 20 ? ', …' : '')
          )}
        </p>
      )}
    </details>
  );
}

interface Props {
  report: ShareReport;
  folder: string;
  trans: TranslationBundle;
}

export function Report({ children, ...props }: React.PropsWithChildren<Props>) {
  const { report, trans } = props;
  const remarks = [...report.changes, ...report.notes];
  const failure = report.files.length
    ? trans.__('Not verified.')
    : trans.__('Stopped, and nothing was written.');
  return (
    <>
      <Notice level={report.verified ? 'success' : 'error'} role="status">
        <strong>{report.verified ? trans.__('Verified.') : failure}</strong>{' '}
        {report.verified
          ? trans.__('A copy gave the same results in %1.', report.environment)
          : report.environment && trans.__('The replay ran in %1.', report.environment)}
        <Bullets items={report.problems} />
      </Notice>
      {children}
      {report.cells.length > 0 && <Cells cells={report.cells} trans={trans} />}
      {remarks.length > 0 && (
        <details open={remarks.length <= 5}>
          <summary>{trans.__('Changes and notes: %1', remarks.length)}</summary>
          <Bullets items={remarks} />
        </details>
      )}
      {report.files.length > 0 && <Files {...props} />}
    </>
  );
}
