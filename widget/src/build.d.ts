/** The build turns a style sheet into its minified text. */
declare module "*.css" {
  const text: string;
  export default text;
}

/** The tags of the files in lang/, defined by the build. */
declare const LANGUAGES: string[];
