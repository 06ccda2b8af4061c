/** A version's content: an image, the first rows of a table, or the start of a text. */

import { PathExt } from '@jupyterlab/coreutils';
import { ServerConnection } from '@jupyterlab/services';
import React from 'react';

import { Code } from '../panel/code';
import { useServices, useSession } from '../panel/context';
import { useLoaded } from '../panel/requests';
import type { Content } from '../wire';
import { blobUrl } from './fetching';

const IMAGES: { [extension: string]: string | undefined } = {
  png: 'image/png',
  jpg: 'image/jpeg',
  jpeg: 'image/jpeg',
  gif: 'image/gif',
  webp: 'image/webp',
  svg: 'image/svg+xml'
};
const LARGEST_IMAGE = 5_000_000;
const TEXT_BYTES = 8_000;
const MOST_ROWS = 12;

const extensionOf = (path: string) => PathExt.extname(path).slice(1).toLowerCase();

export function imageType(path: string, content: Content | null): string | undefined {
  return content?.kept === 'copy' && content.size <= LARGEST_IMAGE ? IMAGES[extensionOf(path)] : undefined;
}

/** As a data URL, which has no origin: a script in an SVG could not reach Jupyter even from a tab of its own. */
function asDataUrl(blob: Blob): Promise<string> {
  return new Promise(resolve => {
    const reader = new FileReader();
    reader.onloadend = () => resolve(reader.result as string);
    reader.readAsDataURL(blob);
  });
}

/** `undefined` while it loads, and `null` if it cannot. */
function useContent(sha256: string, type: string | undefined): string | null | undefined {
  const settings = useServices().app.serviceManager.serverSettings;
  const url = `${blobUrl(settings, useSession().path, sha256)}&limit=${type ? LARGEST_IMAGE : TEXT_BYTES}`;
  const { value, error } = useLoaded(url, async () => {
    const response = await ServerConnection.makeRequest(url, {}, settings);
    if (!response.ok) {
      return null;
    }
    return type ? asDataUrl(new Blob([await response.blob()], { type })) : response.text();
  });
  return error ? null : value;
}

export function Thumbnail({ sha256, type }: { sha256: string; type: string }) {
  const source = useContent(sha256, type);
  return source ? <img src={source} alt="" /> : null;
}

export function Preview({ path, content }: { path: string; content: Content }) {
  const { trans } = useServices();
  const type = imageType(path, content);
  const text = useContent(content.sha256!, type);
  if (text === undefined) {
    return null;
  }
  if (text && type) {
    return <img className="oa-preview" src={text} alt={trans.__('Preview of %1', path)} />;
  }
  if (!text || text.includes('\0') || text.startsWith('%PDF')) {
    return <p className="oa-quiet">{text === '' ? trans.__('It is empty.') : trans.__('No preview.')}</p>;
  }
  const lines = text.trimEnd().split(/\r?\n/);
  const extension = extensionOf(path);
  const whole = content.size > TEXT_BYTES ? lines.slice(0, -1) : lines;
  const rows = whole.slice(0, MOST_ROWS).map(line => line.split(extension === 'csv' ? ',' : '\t'));
  // A table with quoted fields, or with semicolons and decimal commas, is shown as the text that it is.
  const isPlain = rows.length > 0 && !/"|^.*;/.test(text) && rows.every(row => row.length === rows[0].length);
  const isTable = (extension === 'csv' || extension === 'tsv') && isPlain;
  const isPart = content.size > TEXT_BYTES || (isTable && lines.length > MOST_ROWS);
  return (
    <div className="oa-preview">
      {isTable ? <Table rows={rows} /> : <Code source={text} language={extension} />}
      {isPart && <p className="oa-quiet">{trans.__('Only the start is shown.')}</p>}
    </div>
  );
}

function Table({ rows }: { rows: string[][] }) {
  return (
    <div className="oa-scrolls" tabIndex={0}>
      <table className="oa-table">
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {row.map((field, column) =>
                index ? <td key={column}>{field}</td> : <th key={column}>{field}</th>
              )}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
