export const title = "Report";
export async function show() {}
